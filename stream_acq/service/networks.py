"""One Bayesian network run on a state folder's journal."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

import bn_batch
from bn_batch.common.errors import InputError
from bn_batch.options import FEW_VALUES
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL
from stream_acq.service.entries import Position
from stream_acq.service.messages import ArcChanges, NetworkRecord
from stream_acq.service.state import State
from stream_acq.service.storage import lock, storing

NETWORK, STATISTICS = "network.json", "statistics.npz"
log = logging.getLogger(__name__)


class NetworkOptions(msgspec.Struct, frozen=True, kw_only=True):
    time_limit: float = 60
    examples: int | None = None  # use only the latest so many
    label: bool = False  # use non-solutions too, with the label as a node
    score: str | None = None
    method: str = "auto"
    max_parents: int | None = None


class TooFewExamples(InputError):
    """A periodic run waits for more."""


class _Stored(msgspec.Struct):
    network: NetworkRecord
    warm_start: Any = None


def read_network(state_dir: Path) -> NetworkRecord | None:
    """The latest network learned on the folder."""
    stored = _read(Path(state_dir))
    return stored.network if stored else None


def run_network(
    state_dir: Path, options: NetworkOptions | None = None, progress: Callable[..., None] | None = None
) -> tuple[NetworkRecord, "bn_batch.Result"]:
    """Learn a network, starting from the stored one, and store it. Safe while `serve` runs."""
    options = options or NetworkOptions()
    with State(state_dir) as state:  # before the lock, whose file would make a folder of a mistyped name
        folder = state.folder
    with lock(folder / "network.lock"):
        with State(folder) as state:
            statistics, end = _statistics(state, options), state.journal.end
        previous = _read(folder)
        before = previous.network.parents if previous else {}
        result = bn_batch.learn(
            statistics,
            score=options.score,
            method=options.method,
            max_parents=options.max_parents,
            time_limit=options.time_limit,
            start=before if before.keys() == set(statistics.names) else None,
            warm_start=previous.warm_start if previous else None,
            progress=progress,
        )
        found = result.to_dict()
        context = {"examples": end.examples, "solutions": end.solutions, "finished": time.time()}
        changed = _changes(before, found["parents"])
        network = msgspec.convert(found | context | {"version": 1, "changed": changed}, NetworkRecord)
        with storing(folder / NETWORK) as file:
            file.write(msgspec.json.encode(_Stored(network, result.warm_start)))
    return network, result


def _statistics(state: State, options: NetworkOptions) -> "bn_batch.Statistics":
    if options.examples:
        statistics = _blank_statistics(state.problem, options.label)
        start = state.journal.before_latest(options.examples)
        surplus = state.journal.end.examples - start.examples - options.examples
    else:
        (statistics, start), surplus = _accumulated(state, options.label), 0
    for batch in (entry.examples for entry in state.entries(start)):
        rows, labels = batch.rows[max(0, surplus) :], batch.labels[max(0, surplus) :]
        surplus -= len(batch.labels)
        statistics.add(np.column_stack([rows, labels]) if options.label else rows[labels])
    if not options.examples and start != state.journal.end:
        statistics.save(state.folder / STATISTICS, [state.manifest.id, options.label, state.journal.end])
        (state.folder / STATISTICS).chmod(0o600)
    needed = max(2, int(np.count_nonzero(~statistics.discrete)) + 1)
    if statistics.rows < needed:
        kind = "examples" if options.label else "solutions"
        raise TooFewExamples(f"a network needs {needed} {kind}, and {state.folder} has {statistics.rows}")
    return statistics


def _accumulated(state: State, with_label: bool) -> tuple["bn_batch.Statistics", Position]:
    """What earlier runs have counted and how far they read, if the journal goes on from there."""
    journal, start = state.journal, state.journal.start()
    if (state.folder / STATISTICS).exists():
        try:
            statistics = bn_batch.Statistics.load(state.folder / STATISTICS)
        except InputError as error:
            log.warning("%s: counting the journal again", error)
        else:
            *purpose, reached = statistics.note
            position = Position(*reached)
            if purpose == [state.manifest.id, with_label]:
                if journal.at(position.entry) == position:
                    return statistics, position
                if position.entry < start.entry:
                    missed = start.examples - position.examples
                    log.warning("Retention removed %d examples before a network run counted them.", missed)
                    return statistics, start
    return _blank_statistics(state.problem, with_label), start


def _blank_statistics(problem: Problem, with_label: bool) -> "bn_batch.Statistics":
    variables = {cell.name: cell.variable for cell in problem.cells}
    discrete = [
        v.kind != "real" and (v.kind != "int" or v.high - v.low < FEW_VALUES) for v in variables.values()
    ]
    labels = {name: variable.values for name, variable in variables.items() if variable.values}
    return bn_batch.Statistics([*variables] + [LABEL] * with_label, discrete + [True] * with_label, labels)


def _changes(before: dict[str, list[str]], after: dict[str, list[str]]) -> ArcChanges:
    old, new = ({(p, child) for child, parents in net.items() for p in parents} for net in (before, after))
    turned = {(parent, child) for parent, child in new if (child, parent) in old}
    removed = {(parent, child) for parent, child in old - new if (child, parent) not in turned}
    return ArcChanges(sorted(new - old - turned), sorted(removed), sorted(turned))


def _read(folder: Path) -> _Stored | None:
    try:
        return msgspec.json.decode((folder / NETWORK).read_bytes(), type=_Stored)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        log.warning("%s is damaged (%s): the next run replaces it", folder / NETWORK, error)
        return None
