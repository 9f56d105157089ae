"""Each solution that breaks an accepted rule is announced once, with where it came from."""

import signal

from tests.service.faults import CRASHING
from tests.service.harness import PlainStream, as_records, latin_examples, until
from tests.service.orders import ORDERED, as_json, order, shipped_early
from tests.service.test_upgrades import REVISED, later_release


def test_planted_orders_are_announced_once_through_kills_and_new_epochs(bootstrap, tmp_path, unique_name):
    planted, ends, sent = set(), [0, 0], 0

    def send(count, *, plant):
        """In records of three orders, of which the second is at fault in the middle one of each partition."""
        nonlocal sent
        for partition in (0, 1):
            records = []
            for place in range(count):
                faulty = plant and place == count // 2
                middle = (shipped_early if faulty else order)(sent + 1)
                records.append(b"\n".join(as_json([order(sent), middle, order(sent + 2)])))
                planted.update([(partition, ends[partition] + place, 1)] * faulty)
                sent += 3
            stream.send(records, partition)
            ends[partition] += count

    with PlainStream(bootstrap, tmp_path, unique_name, partitions=2) as stream:
        send(500, plant=False)
        stream.serve().counted(sent).stop()
        for step in ("journalled", "partly-sent", "sent", "committed"):
            send(100, plant=True)
            assert stream.serve(command=[*CRASHING, step]).process.wait(120) == -signal.SIGKILL
        stream.serve().counted(sent).kill()
        send(100, plant=True)
        stream.serve(command=later_release(REVISED)).counted(sent).stop()
        send(100, plant=True)
        service = stream.serve("--ignore", "note")
        service.until(lambda: "Inferred" in service.log, "another problem")
        service.counted(sent)
        count = service.metric("stream_acq_violations_total")
        found = until(lambda: len(found := stream.read("violations")) >= count and found, "the violations")
        assert 0 <= service.metric("stream_acq_flag_rate_ratio") < 0.02

    origins = [(one["partition"], one["offset"], one["row"]) for one in found]
    assert len(set(origins)) == len(origins) == count < len(planted) + sent / 100
    assert {
        origin for origin, one in zip(origins, found, strict=True) if ORDERED & {*one["violated"]}
    } == planted
    assert {one["topic"] for one in found} == {unique_name}


def test_only_solutions_count_and_a_backlog_of_them_takes_several_transactions(stream):
    rows, labels = latin_examples(1500)
    wrong = rows[~labels][:50]
    stream.send([*as_records(rows, labels), b"bad", *as_records(wrong, labels[labels][:50])])
    stream.serve(command=[*CRASHING, "never"]).counted(1550)
    found = until(lambda: len(found := stream.read("violations")) >= 50 and found, "the violations")
    assert [(one["offset"], one["example"]) for one in found] == [(1501 + n, 1500 + n) for n in range(50)]
    for one, row in zip(found, wrong, strict=True):
        assert 1 <= len(one["violated"]) <= 5
        assert not any(eval(text, {"grid": row.reshape(4, 4)}) for text in one["violated"])
