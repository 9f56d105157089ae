"""The model of one state folder, or of one per shard."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bn_batch.common.errors import InputError
from stream_acq.model import Model
from stream_acq.sequential.engine import Engine
from stream_acq.service.learners import model_of
from stream_acq.service.state import read_engine
from stream_acq.sizes.completion import completed, one_size

log = logging.getLogger(__name__)


def read_model(folders: Sequence[Path]) -> Model:
    """The model now. Safe while `serve` runs."""
    engines: dict[int, Engine] = {}
    for folder in folders:
        engine = read_engine(folder)
        first = next(iter(engines.values()), engine)
        if engine.problem != first.problem or engine.shard[1] != first.shard[1]:
            raise InputError(
                f"{folder} and {folders[0]} are not shards of one problem: give them one at a time"
            )
        if engine.shard[0] in engines:
            raise InputError(f"{folder} is shard {engine.shard[0]} again: give --state once for each shard")
        engines[engine.shard[0]] = engine
    if first.problem.schedule is not None:
        return model_of(first)
    findings = completed(one_size([engines[index] for index in sorted(engines)]))
    notes = []
    if missing := sorted(set(range(first.shard[1])) - engines.keys()):
        notes.append(f"Part of the model: no --state was given for shard {', '.join(map(str, missing))}.")
    if (most := max(engine.examples for engine in engines.values())) > findings.examples:
        notes.append(f"The shards are not level: they have read {findings.examples:,} to {most:,} examples.")
    for note in notes:
        log.warning(note)
    findings.notes = notes + findings.notes
    return Model(first.problem, findings)
