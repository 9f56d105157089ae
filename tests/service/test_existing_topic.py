"""`serve` on an application's own topic, with no problem file."""

import os
import shutil
import tomllib

import pytest

from tests.examples.registry import PASSWORD, MockRegistry, avro
from tests.service.harness import PlainStream, held, run, until
from tests.service.orders import ORDERED, SCHEMA, as_json, order


@pytest.fixture
def plain(bootstrap, tmp_path, unique_name):
    with PlainStream(bootstrap, tmp_path, unique_name) as stream:
        yield stream


def orders(start, stop, **fields):
    return as_json(order(number) | fields for number in range(start, stop))


def variables(folder):
    return tomllib.loads(run("init", "--state", folder).stdout)["variables"]


def resets(events):
    return sum(event["type"] == "reset" for event in events)


def test_json_orders_give_their_rule_and_no_dead_letter(plain):
    service = plain.serve(models=60).ready()
    assert "no problem yet" in run("model", "--state", plain.state, status=2).stderr
    plain.send(orders(0, 1000))
    service.counted(1000)
    assert "'shipped': {'type': 'time'" in service.log
    plain.send(orders(1000, 3000))
    service.counted(3000).until(lambda: plain.read("models"), "a model")
    service.stop()
    plain.send(orders(3000, 3100, coupon="X"))
    assert "Inferred" not in plain.serve().counted(3100).stop()
    events = plain.all_events()
    assert ORDERED & held(events) and not resets(events)
    assert not plain.read("dead-letters")
    assert set(variables(plain.state)) == {"id", "placed", "shipped", "qty", "price", "buyer.country", "note"}


def test_avro_orders_wait_out_the_registry_whose_password_is_kept_nowhere(plain):
    with MockRegistry() as registry:

        def send(start, stop):
            frame = registry.register(SCHEMA)
            plain.send([frame + avro(SCHEMA, order(number)) for number in range(start, stop)])

        send(0, 1000)
        assert "--schema-registry" in plain.serve().ended(2)
        assert "password" in plain.serve("--schema-registry", registry.address).ended(2)
        service = plain.serve(env=os.environ | {"STREAM_ACQ_SCHEMA_REGISTRY": registry.url}).counted(1000)
        registry.status = 503
        send(1000, 3000)
        service.until(lambda: "answers 503" in service.log, "a warning")
        assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
        registry.status = None
        log = service.counted(3000).stop()
    assert ORDERED & held(plain.all_events()) and not plain.read("dead-letters")
    kept = log.encode() + b"".join(file.read_bytes() for file in plain.state.iterdir())
    assert PASSWORD.encode() not in kept and registry.url.partition("@")[0][7:].encode() not in kept


def test_a_topic_of_which_nothing_can_be_read_stops_the_service_and_is_not_copied(plain):
    with MockRegistry() as registry:
        frame = registry.register('syntax = "proto3";', schemaType="PROTOBUF")
        plain.send([frame + b"\0\x08\x96\x01"] * 300)
        assert "Protobuf" in plain.serve("--schema-registry", registry.url).ended(2)
        declared = ("--problem", plain.problem_file, "--schema-registry", registry.url)
        assert "Protobuf" in plain.serve(*declared).ended(2)
    assert not plain.read("dead-letters")
    plain.send_latin(10)
    plain.serve("--problem", plain.problem_file).counted(10)


def test_a_topic_that_starts_slowly_ends_with_a_good_problem_and_counts_each_record_once(plain):
    service = plain.serve().ready()
    plain.send([*as_json([{"id": "A", "qty": 1, "price": 5}, {"id": "B", "qty": 2, "price": 7}]), b"junk"])
    service.counted(2)
    plain.send(orders(0, 20))
    service.counted(22)
    plain.send(orders(20, 2000))
    service.counted(2002).stop()
    events = plain.all_events()
    assert ORDERED & held(events) and 1 <= resets(events) <= 4
    assert variables(plain.state)["price"]["type"] == "real"
    assert [letter["value"] for letter in plain.read("dead-letters")] == ["junk"]


def test_options_are_remembered_and_a_change_of_them_reads_the_topic_again(plain):
    plain.send(orders(0, 600, fine=True) + orders(600, 700, fine=False))
    plain.serve("--label", "fine").counted(700).stop()
    plain.send(orders(700, 710, fine=False))
    assert plain.serve().counted(710).metric("stream_acq_examples_total", label="non_solution") == 110
    plain.services[-1].stop()
    service = plain.serve("--ignore", "note", "--ignore", "buyer")
    service.until(lambda: service.metric("stream_acq_epoch") == 1, "a new epoch")
    service.counted(710).stop()
    assert set(variables(plain.state)) == {"id", "placed", "shipped", "qty", "price"}


def test_start_latest_infers_from_old_records_and_a_lost_folder_can_be_replaced(plain):
    plain.send(orders(0, 600))
    service = plain.serve("--start", "latest")
    service.until(lambda: "Ready at example 0" in service.log, "a problem")
    plain.send(orders(600, 650))
    service.counted(50).stop()
    shutil.rmtree(plain.state)
    assert "stream-acq relearn" in plain.serve().ended(2)
    run("relearn", "--state", plain.state)
    plain.serve().counted(650)
    assert resets(plain.all_events()) == 1


def test_shards_agree_on_the_problem_whenever_they_start(plain, tmp_path):
    folders = [tmp_path / str(shard) for shard in range(3)]

    def serve(shard):
        return plain.serve("--shard", f"{shard}/3", state=folders[shard])

    plain.send(as_json([{"qty": 1, "price": 5}, {"qty": 2, "price": 7}]))
    services = [serve(1).ready(), serve(0).counted(2)]
    services[0].counted(2)
    plain.send(orders(0, 1000))
    services[1].until(lambda: services[1].metric("stream_acq_epoch"), "a new epoch")
    services[1].counted(1002)
    plain.send(orders(1000, 1100, coupon="X"))  # which a later inference of its own would take in
    services.append(serve(2))
    until(lambda: services[0].metric("stream_acq_epoch"), "shard 1 to follow")
    for service in services:
        service.counted(1102)
    assert "placed" in variables(folders[0])
    assert variables(folders[0]) == variables(folders[1]) == variables(folders[2])
    model = run("model", *(part for folder in folders for part in ("--state", folder)), "--format", "json")
    assert any(text in model.stdout for text in ORDERED)
