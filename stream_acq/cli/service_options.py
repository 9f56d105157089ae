"""Options of the commands that use Kafka or a state folder."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bn_batch.options import METHODS, SCORES
from stream_acq.cli.options import OptionAdder, together

if TYPE_CHECKING:
    from stream_acq.service.cluster import Upkeep
    from stream_acq.service.topics import Topics

MOST_SHARDS = 1024


def setting(flag: str, *names: str, **details: Any) -> OptionAdder:
    """An option that can also come from its `STREAM_ACQ_*` environment variable."""
    variable = f"STREAM_ACQ_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, *names, envvar=variable, show_envvar=True, show_default=True, **details)


def _parse_shard(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not int(match[1]) < int(match[2]) <= MOST_SHARDS:
        raise click.BadParameter(f"give I/N, with I from 0 to N-1 and N up to {MOST_SHARDS}, not {text!r}")
    return int(match[1]), int(match[2])


_PATH = click.Path(path_type=Path)
problem_setting = setting(
    "--problem", "problem_file", type=_PATH, help="The problem file. Without one, give --examples-topic."
)
state_setting = setting("--state", required=True, type=_PATH, help="The state folder.")
states_setting = setting("--state", required=True, multiple=True, type=_PATH, help="Once for each shard.")
shard_setting = setting(
    "--shard", metavar="I/N", callback=_parse_shard, help="Learn part I, from 0, of N parts of the bias."
)
connection_settings = together(
    setting("--bootstrap", required=True, metavar="HOST:PORT", help="Brokers, with commas between."),
    setting("--client-config", type=_PATH, help="A TOML file of TLS and SASL settings."),
)
managed_setting = setting(
    "--managed-topics", is_flag=True, help="Create and alter no topic: you answer for their settings."
)
replicas_setting = setting(
    "--replication-factor",
    type=click.IntRange(1, 32767),
    help="Of new topics. [default: 3, or the size of a cluster that is set up with fewer brokers]",
)
upkeep_settings = together(
    managed_setting,
    replicas_setting,
    setting(
        "--dead-letter-days",
        type=click.FloatRange(0.001, 1e6),
        help="How long Kafka keeps dead letters. [default: 7, unless the topic has a retention of its own]",
    ),
)
memory_setting = setting(
    "--network-memory",
    type=click.IntRange(1, 1 << 30),
    metavar="MIB",
    help="The most that a network run may take, on Linux. [default: half of what is free in the container]",
)


def take_upkeep(options: dict[str, Any]) -> Upkeep:
    from stream_acq.service.cluster import Upkeep

    return Upkeep(
        managed=options.pop("managed_topics"),
        replicas=options.pop("replication_factor"),
        dead_letter_days=options.pop("dead_letter_days", None),
    )


def topics_of(problem_file: Path | None, names: dict[str, str | None]) -> Topics:
    """Named after the problem, or else after the examples topic."""
    from stream_acq.problem import load_problem
    from stream_acq.service.topics import Topics

    if problem_file:
        return Topics.of(load_problem(problem_file).name, **names)
    if not (examples := names.get("examples")):
        raise click.UsageError("give --problem or --examples-topic")
    return Topics.of_examples(examples, **names)


def topic_settings(*kinds: str) -> OptionAdder:
    return together(
        *(
            setting(
                f"--{kind}-topic", kind.replace("-", "_"), metavar="NAME", help=f"In place of <name>.{kind}."
            )
            for kind in kinds
        )
    )


def network_settings(prefix: str) -> OptionAdder:
    """The fields of `NetworkOptions`. Those not given are None."""

    def field(name: str, **details: Any) -> OptionAdder:
        return (setting if prefix else click.option)(
            f"--{prefix}{name}", f"network_{name}".replace("-", "_"), **details
        )

    return together(
        field("time-limit", type=click.FloatRange(0, 1e6, min_open=True), help="Seconds. [default: 60]"),
        field("examples", type=click.IntRange(2), help="Use only the latest so many. [default: all]"),
        field("label", is_flag=True, help="Use non-solutions too, with the label as a node."),
        field("score", type=click.Choice(SCORES), help="[default: by the variables' types]"),
        field("method", type=click.Choice(METHODS), help="[default: auto]"),
        field("max-parents", type=click.IntRange(0), help="[default: no limit]"),
    )


def take_network_settings(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: options.pop(name) for name in list(options) if name.startswith("network_")}
    return {name.removeprefix("network_"): value for name, value in given.items() if value is not None}
