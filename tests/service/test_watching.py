import json

from kafka import KafkaProducer

from tests.service.harness import run


def test_violations_are_shown_as_text_and_need_no_problem_file(stream):
    stream.create("violations")
    origin = {"topic": "orders", "partition": 2, "offset": 4711, "example": 9}
    records = [
        origin | {"row": 0, "violated": ["placed <= shipped", "qty >= 1"]},
        origin | {"row": 3, "violated": ['site != "\x1b[2J\n"']},
    ]
    with KafkaProducer(bootstrap_servers=stream.bootstrap) as producer:
        for record in records:
            producer.send(stream.topic("violations"), json.dumps(record).encode())
    watch = ["watch", "--bootstrap", stream.bootstrap, "--show", "violations", "--no-follow"]
    assert "--problem or --examples-topic" in run(*watch, status=2).stderr
    assert run(*watch, "--examples-topic", stream.name, "--format", "text").stdout.splitlines() == [
        "orders[2] offset 4711  breaks  placed <= shipped;  qty >= 1",
        r'orders[2] offset 4711 row 3  breaks  site != "\u001b[2J\u000a"',
    ]
    as_json = run(*watch, "--examples-topic", stream.topic("examples")).stdout
    assert list(map(json.loads, as_json.splitlines())) == records
