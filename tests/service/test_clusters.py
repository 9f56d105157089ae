"""Clusters that are newer, managed, short of replicas or partly down."""

import time

import pytest
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import InvalidTransactionTimeoutError, PolicyViolationError
from kafka.protocol.admin import (
    CreateTopicsRequest,
    CreateTopicsResponse,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
)
from kafka.protocol.broker_version_data import BROKER_API_VERSIONS
from kafka.protocol.producer import InitProducerIdRequest, InitProducerIdResponse, ProduceRequest

from stream_acq import Producer
from tests.service.broker import Trio
from tests.service.facade import Facade
from tests.service.harness import Stream, latin_examples, run, until

RELEASES = [release for release in BROKER_API_VERSIONS if release >= (2, 3)]
DAY = 86_400_000
WORDS = "Ask your administrator"


def settings(stream, kind):
    with stream.admin() as admin:
        resource = ConfigResource(ConfigResourceType.TOPIC, stream.topic(kind))
        held = admin.describe_configs([resource], config_filter="all")["topic"][stream.topic(kind)]
    return {key: setting["value"] for key, setting in held.items()}


def alter(stream, kind, changes):
    with stream.admin() as admin:
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, stream.topic(kind), changes)])


def through(stream, facade):
    stream.kafka[3] = facade.address
    return stream


def policy(refuses):
    """A cluster that turns down topic settings, as Confluent Cloud does."""

    def answer(request):
        refusal = {"error_code": PolicyViolationError.errno, "error_message": WORDS}
        if isinstance(request, CreateTopicsRequest):
            (topic,) = request.topics
            if refuses({setting.name: setting.value for setting in topic.configs}):
                result = CreateTopicsResponse.CreatableTopicResult(name=topic.name, **refusal)
                return CreateTopicsResponse(topics=[result])
        if isinstance(request, IncrementalAlterConfigsRequest):
            (topic,) = request.resources
            if refuses({setting.name: setting.value for setting in topic.configs}):
                named = {"resource_type": topic.resource_type, "resource_name": topic.resource_name}
                result = IncrementalAlterConfigsResponse.AlterConfigsResourceResponse(**named, **refusal)
                return IncrementalAlterConfigsResponse(responses=[result])

    return answer


def test_a_producer_makes_its_topic_and_sends_on_every_release(stream):
    for release in RELEASES:
        kind = "on-{}.{}".format(*release)
        with (
            Facade(stream.bootstrap, release=release) as facade,
            Producer(stream.problem, facade.address, topic=stream.topic(kind), packed=False) as producer,
        ):
            producer.send_many(*latin_examples(3))
        assert len(stream.read(kind)) == 3, release


def test_topics_are_made_widened_and_set_on_every_release(stream):
    from stream_acq.service.cluster import Cluster
    from stream_acq.service.provisioning import KEPT, Need, ensure_topics

    for release in RELEASES:
        kind = "on-{}.{}".format(*release)
        with Facade(stream.bootstrap, release=release) as facade:
            for need in (Need(wished={"max.message.bytes": "2000000"}), Need(2, vital=KEPT)):
                traits = ensure_topics(Cluster(facade.address), {stream.topic(kind): need})
                assert traits[stream.topic(kind)] == (2_000_000, False), release
        assert settings(stream, kind)["retention.ms"] == "-1"


def test_serve_and_watch_work_on_kafka_3(stream):
    stream.send_latin(300)
    with Facade(stream.bootstrap, release=(3, 6)) as facade:
        through(stream, facade).serve().counted(300).stop()
        assert len(run("watch", *stream.kafka, "--no-follow").stdout.splitlines()) == len(stream.replayed())


def test_the_service_works_within_a_limit_on_the_size_of_records(stream):
    stream.create("networks")
    stream.send_latin(300)
    answer = policy(lambda asked: int(asked.get("max.message.bytes", 0)) > 8 << 20)
    with Facade(stream.bootstrap, answer=answer) as facade:
        through(stream, facade).serve(models=60).counted(300)
        until(lambda: stream.read("models"), "a model")
    for kind in ("models", "networks", "dead-letters"):
        assert settings(stream, kind)["max.message.bytes"] == str(8 << 20)


def no_transactions(request):
    if isinstance(request, InitProducerIdRequest):
        return InitProducerIdResponse(error_code=InvalidTransactionTimeoutError.errno)


@pytest.mark.parametrize(
    ("answer", "words"),
    [(policy(lambda asked: True), WORDS), (no_transactions, "InvalidTransactionTimeout")],
    ids=["topics", "transactions"],
)
def test_an_error_that_will_not_pass_ends_the_service_with_the_brokers_words(stream, answer, words):
    with Facade(stream.bootstrap, answer=answer) as facade:
        assert words in through(stream, facade).serve().ended(2)


def test_events_that_would_expire_are_refused_unless_the_topics_are_managed(stream):
    stream.create("events")
    with Facade(stream.bootstrap, answer=policy(lambda asked: "retention.ms" in asked)) as facade:
        log = through(stream, facade).serve().ended(2)
        assert f"will delete records of {stream.topic('events')}" in log and WORDS in log
        assert "will delete records" in stream.serve("--managed-topics").ready().stop()


def test_managed_topics_are_not_made(stream):
    assert f"{stream.topic('events')} must be made" in stream.serve("--managed-topics").ended(2)
    with stream.admin() as admin:
        assert stream.topic("events") not in admin.list_topics()


def test_dead_letters_expire_and_a_retention_already_set_changes_only_when_asked(stream):
    stream.serve().ready().stop()
    assert settings(stream, "dead-letters")["retention.ms"] == str(7 * DAY)
    assert settings(stream, "violations")["retention.ms"] == str(30 * DAY)
    alter(stream, "dead-letters", {"retention.ms": "-1"})
    assert "keeps raw records for ever" in stream.serve().ready().stop()
    assert settings(stream, "dead-letters")["retention.ms"] == "-1"
    stream.serve("--dead-letter-days", 2).ready()
    assert settings(stream, "dead-letters")["retention.ms"] == str(2 * DAY)


def test_too_few_replicas_in_sync_is_named_and_retried_slowly(stream):
    with Facade(stream.bootstrap) as facade:
        service = through(stream, facade).serve().ready()
        alter(stream, "events.checkpoints", {"min.insync.replicas": "2"})
        started = time.monotonic()
        stream.send_latin(300)
        service.until(lambda: "Connecting again" in service.log, "a warning")
        assert f"NotEnoughReplicasError on {stream.topic('events.checkpoints')}" in service.log
        assert facade.seen.count(ProduceRequest.API_KEY) < 20 * (time.monotonic() - started)
        alter(stream, "events.checkpoints", {"min.insync.replicas": "1"})
        service.counted(300)
    stream.assert_events_are_the_journals()


def test_a_first_start_with_two_brokers_of_three_down_waits_for_three_replicas(broker, tmp_path, unique_name):
    """`broker` is asked for only to skip where there is none."""
    with (
        Trio(tmp_path / "kafka", up=1) as trio,
        Stream(trio.brokers[1].address, tmp_path, unique_name) as stream,
    ):
        service = stream.serve()
        service.until(lambda: "is to have 3 replicas" in service.log, "a warning")
        trio.start()
        service.ready()
        with stream.admin() as admin:
            topics = admin.describe_topics([stream.topic("events"), stream.topic("events.checkpoints")])
        assert [len(topic["partitions"][0]["replica_nodes"]) for topic in topics] == [3, 3]
