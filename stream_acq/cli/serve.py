"""`stream-acq serve`: learn live from Kafka."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from stream_acq.cli import schedules, startup
from stream_acq.cli import service_options as shared
from stream_acq.cli.options import FileOptions
from stream_acq.cli.service_options import setting

_TOPICS = ("examples", "events", "models", "networks", "dead-letters", "violations")
_PERIOD: dict[str, Any] = {"type": click.FloatRange(0), "metavar": "SECONDS"}


@click.command("serve")
@shared.problem_setting
@shared.connection_settings
@shared.state_setting
@setting("--label", metavar="FIELD|none", help="The field that marks solutions. [default: solution]")
@setting("--ignore", metavar="FIELD", multiple=True, help="Leave out a field.")
@schedules.schedule_options(setting)
@setting("--schema-registry", metavar="URL", help="For Avro. It may start with https://user:password@.")
@setting(
    "--start",
    type=click.Choice(["earliest", "latest"]),
    default="earliest",
    help="Where a new state folder starts reading.",
)
@shared.shard_setting
@setting("--metrics-host", default="127.0.0.1", metavar="HOST", help="Where to serve metrics and probes.")
@setting("--metrics-port", type=click.IntRange(0, 65535), help="[default: 9464, or a free one if taken]")
@setting("--retain-examples", type=click.IntRange(0), help="Keep so many in the journal. [default: all]")
@setting("--accept-gap", metavar="TOKEN", help="Go on past lost records. The refusal gives the token.")
@setting("--model-every", default=60.0, help="Publish the model this often; 0 is never.", **_PERIOD)
@setting("--network-every", default=300.0, help="Learn a network this often; 0 is never.", **_PERIOD)
@shared.network_settings("network-")
@shared.memory_setting
@shared.upkeep_settings
@shared.topic_settings(*_TOPICS)
def command(
    problem_file: Path | None,
    bootstrap: str,
    client_config: Path | None,
    schema_registry: str | None,
    shard: tuple[int, int] | None,
    model_every: float,
    network_every: float,
    **options: Any,
) -> None:
    """Learn from a Kafka topic, and publish each decision exactly once.

    Without --problem, one is inferred from the records of --examples-topic.
    """
    if sys.platform == "win32":
        raise click.UsageError("`serve` needs Linux or macOS: on Windows, use WSL or the image")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    log = logging.getLogger("stream_acq")
    log.setLevel(logging.INFO)
    logging.getLogger("kafka").propagate = False  # it logs every retry; lasting failures reach us as errors
    startup.tune_process()
    from bn_batch.common.compiling import announcing_compiles
    from stream_acq.examples.registry import Registry
    from stream_acq.problem import load_problem
    from stream_acq.service.cluster import Cluster
    from stream_acq.service.jobs import Periods
    from stream_acq.service.networks import NetworkOptions
    from stream_acq.service.server import serve
    from stream_acq.service.settings import Settings
    from stream_acq.service.topics import Topics

    problem = load_problem(problem_file) if problem_file else None
    names = {kind.replace("-", "_"): options.pop(kind.replace("-", "_")) for kind in _TOPICS}
    topics = Topics.of(problem.name, **names) if problem else shared.topics_of(None, names)
    columns = FileOptions(options["label"], ignore=options["ignore"])
    problem = (
        schedules.problem_of(topics.examples.removesuffix(".examples"), problem, options, columns) or problem
    )
    memory, upkeep = options.pop("network_memory"), shared.take_upkeep(options)
    network = NetworkOptions(**shared.take_network_settings(options))
    periods = Periods(model_every, network_every, network, memory)
    registry = Registry(schema_registry) if schema_registry else None
    settings = Settings(shard=shard or (0, 1), periods=periods, registry=registry, **options)
    with announcing_compiles(log.info):
        serve(problem, Cluster(bootstrap, client_config, upkeep), topics, settings)
