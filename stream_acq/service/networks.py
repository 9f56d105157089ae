"""One Bayesian network run on a state folder's journal."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

import bn_batch
from bn_batch.options import TIME_LIMIT
from stream_acq.service.messages import ArcChanges, NetworkRecord
from stream_acq.service.network_rows import summarise_journal
from stream_acq.service.state import State
from stream_acq.service.storage import lock, storing

NETWORK = "network.json"
log = logging.getLogger(__name__)


class NetworkOptions(msgspec.Struct, frozen=True, kw_only=True):
    time_limit: float = TIME_LIMIT
    examples: int | None = None  # use only the latest so many
    label: bool = False  # use non-solutions too, with the label as a node
    score: str | None = None
    method: str = "auto"
    max_parents: int | None = None


class _Stored(msgspec.Struct):
    network: NetworkRecord
    warm_start: Any = None


def read_network(state_dir: Path) -> NetworkRecord | None:
    """The latest network learned on the folder."""
    stored = _read(Path(state_dir))
    return stored.network if stored else None


def run_network(
    state_dir: Path, options: NetworkOptions | None = None, progress: Callable[..., None] | None = None
) -> tuple[NetworkRecord, bn_batch.Result]:
    """Learn a network, starting from the stored one, and store it. Safe while `serve` runs."""
    options = options or NetworkOptions()
    with State(state_dir) as state:  # before the lock, whose file would make a folder of a mistyped name
        folder = state.folder
    with lock(folder / "network.lock"):
        with State(folder) as state:
            summary = summarise_journal(state, options.examples, options.label, options.score)
            end = state.journal.end
        previous = _read(folder)
        before = previous.network.parents if previous else {}
        result = bn_batch.learn(
            summary,
            score=options.score,
            method=options.method,
            max_parents=options.max_parents,
            time_limit=options.time_limit,
            start=before or None,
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
