import numpy as np
import pytest

from stream_acq import InputError, Producer
from tests.service.broker import free_ports
from tests.service.harness import latin_examples, read_examples, run


@pytest.mark.parametrize(("packed", "count"), [(True, 150_000), (False, 500)])
def test_examples_arrive_whole_and_in_order(stream, packed, count):
    rows, labels = latin_examples(500)
    rows, labels = np.resize(rows, (count, 16)), np.resize(labels, count)
    with Producer(stream.problem_file, stream.bootstrap, packed=packed) as producer:
        producer.send_one({"grid": rows[0].reshape(4, 4).tolist()}, bool(labels[0]))
        with pytest.raises(InputError, match=r"grid\[0,0\]"):
            producer.send_many(rows[:5] + 9, labels[:5])
        producer.send_many(rows[1:], labels[1:])
    stream.serve().counted(count)
    stored_rows, stored_labels = map(np.concatenate, zip(*read_examples(stream.state), strict=True))
    assert np.array_equal(stored_rows, rows) and np.array_equal(stored_labels, labels)


def test_records_are_cut_to_the_topics_limit(stream):
    stream.delete("examples")
    stream.create("examples", **{"max.message.bytes": "8000"})
    with Producer(stream.problem, stream.bootstrap) as producer:
        producer.send_many(*latin_examples(2000))
    stream.serve().counted(2000)


def test_send_sends_nothing_of_a_file_with_a_late_bad_row(stream, tmp_path):
    good = ",".join("1234" * 4) + ",1\n"
    (tmp_path / "rows.csv").write_text(good * 200_000 + good.replace("3", "7"))
    arguments = ("send", tmp_path / "rows.csv", *stream.kafka, "--no-header", "--label", "last")
    assert "line 200001" in run(*arguments, status=2).stderr.replace(",", "")
    (tmp_path / "rows.csv").write_text(good * 100)
    assert "Sent 100 examples" in run(*arguments).stderr
    stream.serve().counted(100)


def test_a_bad_or_dead_address_gives_one_message(stream, tmp_path):
    watch = ("watch", "--problem", stream.problem_file, "--bootstrap")
    assert "HOST:PORT" in run(*watch, "nowhere", status=2).stderr
    (tmp_path / "client.toml").write_text("bootstrap_timeout_ms = 500")
    dead = run(*watch, f"127.0.0.1:{free_ports()}", "--client-config", tmp_path / "client.toml", status=1)
    assert "check that it runs there" in dead.stderr


def test_send_publishes_no_row_under_a_misnamed_label(stream, tmp_path):
    rows, labels = latin_examples(20)
    header = ";".join([*(cell.name for cell in stream.problem.cells), "y"])
    table = np.column_stack([rows, np.where(labels, 1, -1)])
    np.savetxt(tmp_path / "signs.csv", table, "%d", ";", header=header, comments="")
    assert "--label 'y'" in run("send", tmp_path / "signs.csv", *stream.kafka, status=2).stderr
    run("send", tmp_path / "signs.csv", *stream.kafka, "--label", "y")
    assert [example["solution"] for example in stream.read("examples")] == labels.tolist()
