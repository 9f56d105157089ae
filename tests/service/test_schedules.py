import json

from stream_acq import learn_schedules
from tests.schedules import made
from tests.service.harness import PlainStream, held, run, until
from tests.tools import ROOT

RULE = 'succession("Night", "Early") <= 0'


def test_whole_schedules_are_learned_checked_and_retracted_live(bootstrap, tmp_path, unique_name):
    good = made.roster(0, 14, 42)
    lax = [row | {"shift": "Early"} if k % 7 == 0 else row for k, row in enumerate(made.roster(1, 16, 28))]
    with PlainStream(bootstrap, tmp_path, unique_name) as stream:
        service = stream.serve("--schedule", models=60).ready()
        stream.send([json.dumps(good).encode(), b'{"not": "a schedule"}'])
        until(lambda: RULE in held(stream.read("events")), "the accept")
        service.until(lambda: any(RULE in model["compact"] for model in stream.read("models")), "a model")
        service.kill()
        stream.serve().ready()
        stream.send([json.dumps({"ward": "B", "rows": lax}).encode()])
        until(lambda: RULE not in held(stream.read("events")), "the retraction")
        events, (violation,), (letter,) = map(stream.read, ("events", "violations", "dead-letters"))
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert (violation["offset"], violation["example"], letter["offset"]) == (2, 1, 1)
    assert any(text.startswith("P1-") for text in violation["violated"])


def test_send_puts_each_schedule_in_one_record(bootstrap, tmp_path, unique_name):
    sheet = ROOT / "docs" / "samples" / "ward.csv"
    with PlainStream(bootstrap, tmp_path, unique_name) as stream:
        stream.serve("--schedule").ready()
        run("send", sheet, "--schedule", *stream.kafka)
        accepted = until(lambda: held(stream.read("events")), "the accepts")
        assert stream.read("dead-letters") == []
    assert set(accepted) == set(learn_schedules(sheet).accepted_only().compact)


def test_a_folder_of_schedules_has_no_networks(bootstrap, tmp_path, unique_name):
    with PlainStream(bootstrap, tmp_path, unique_name) as stream:
        stream.serve("--schedule").ready().kill()
        service = stream.serve("--network-every", "0.1", models=60).ready()
        stream.send([json.dumps(made.roster(0, 14, 42)).encode()])
        service.until(lambda: stream.read("models"), "a model")
        assert "network" not in service.log
