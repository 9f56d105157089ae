"""How learning went, found by replaying the journal."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import ACCEPT, CANDIDATE, EXAMPLE, NO_EVENTS, REJECT, RETRACT, TYPE, Events
from stream_acq.sequential.rule import Progress
from stream_acq.service.state import State

Fate = Literal["rejected", "undecided", "accepted", "retracted"]
_TRACED: dict[Fate, int] = {"rejected": 30, "undecided": 15, "accepted": 30, "retracted": 12}
_MARKS = 300
_LONGEST_STEP = 1 << 16  # examples between looks at the clock
_MOST_SEARCHED = 1_000_000  # candidates, for those still open


@dataclass
class Trace:
    """One candidate's standing, from -1 (reject) to 1 (accept), after so many examples."""

    constraint: str
    fate: Fate
    points: list[tuple[int, float]] = field(default_factory=list)


@dataclass
class History:
    progress: list[tuple[int, Progress]]  # after so many examples
    traces: list[Trace]
    retractions: Events
    dropped: int  # examples that retention has removed; the replay counts from the next one

    @property
    def examples(self) -> int:
        return self.progress[-1][0] if self.progress else 0


def replay(state: State, examples: int, seconds: float, report: Callable[[float], None]) -> History:
    """The first `examples` of the epoch, or as many as fit in about `seconds`. `report` gets the share done.

    A first pass finds each candidate's fate, and a second follows a sample of each fate.
    """
    dropped = state.journal.start().examples - state.manifest.first_example
    marks = np.unique(np.geomspace(1, max(1, examples - dropped), _MARKS).round().astype(np.int64))
    engine, progress, tables = _new_engine(state), [], [NO_EVENTS]
    started = time.monotonic()
    for events in _steps(state, engine, marks):
        progress.append((engine.examples, engine.progress()))
        kinds = events.table[:, TYPE]
        tables += [events.table[(kinds == ACCEPT) | (kinds == RETRACT)]]
        tables += [_spread(events.table[kinds == REJECT], 2)]
        spent = 2 * (time.monotonic() - started) / seconds
        report(max(spent, engine.examples / marks[-1]) / 2)
        if spent >= 1:
            break
    decisions = np.concatenate(tables)
    retractions = Events(decisions[decisions[:, TYPE] == RETRACT], engine.bias, 0, 0, 0)
    traces, end = _chosen(engine, decisions), engine.examples
    if traces:
        engine, indices = _new_engine(state), np.array(sorted(traces))
        for events in _steps(state, engine, np.append(marks[marks < end], end)):
            _extend(traces, indices, events, engine)
            report(0.5 + engine.examples / end / 2)
    return History(progress, [trace for trace in traces.values() if trace.points], retractions, dropped)


def _new_engine(state: State) -> Engine:
    engine = state.new_engine()
    engine.warm_up()
    return engine


def _steps(state: State, engine: Engine, marks: np.ndarray) -> Iterator[Events]:
    """Learn up to each mark in turn, whatever the sizes of the journal's entries."""
    stops = iter(np.union1d(marks, np.arange(_LONGEST_STEP, marks[-1], _LONGEST_STEP)).tolist())
    start = max(state.journal.start(), state.manifest.origin)
    wanted, rows, labels = next(stops), [], []
    names: dict[int, str] = {}
    for batch in (entry.examples for entry in state.entries(start)):
        done = 0
        names.update(batch.names)
        while done < len(batch.labels):
            span = slice(done, done + wanted)
            rows.append(batch.rows[span])
            labels.append(batch.labels[span])
            done, wanted = done + len(labels[-1]), wanted - len(labels[-1])
            if not wanted:
                yield engine.update(np.concatenate(rows), np.concatenate(labels), names)
                wanted, rows, labels = next(stops, engine.examples) - engine.examples, [], []
                names = dict(batch.names)
                if not wanted:
                    return


def _chosen(engine: Engine, decisions: np.ndarray) -> dict[int, Trace]:
    def decided(kind: int) -> np.ndarray:
        return decisions[decisions[:, TYPE] == kind, CANDIDATE]

    size = engine.bias.size
    searched = np.arange(0, size, 1 + size // _MOST_SEARCHED)
    stored = np.abs(engine.standing(searched)) < 1
    # Summaries do not name what they reject, so a candidate that is gone unaccepted stands for those.
    gone = np.setdiff1d(_spread(searched[~stored], _TRACED["rejected"]), decided(ACCEPT))
    pools: dict[Fate, np.ndarray] = {
        "rejected": decided(REJECT) if len(decided(REJECT)) else gone,
        "undecided": searched[stored],
        "accepted": decided(ACCEPT),
        "retracted": decided(RETRACT),
    }
    for fate in ("rejected", "undecided", "accepted"):
        pools[fate] = pools[fate][~np.isin(pools[fate], pools["retracted"])]
    fates = {index: fate for fate, most in _TRACED.items() for index in _spread(pools[fate], most).tolist()}
    texts = engine.bias.describe(np.array(list(fates), np.int64))
    return {index: Trace(text[0], fate) for (index, fate), text in zip(fates.items(), texts, strict=True)}


def _extend(traces: dict[int, Trace], indices: np.ndarray, events: Events, engine: Engine) -> None:
    """Decisions fall at their exact examples. A path ends where its candidate's fate is sealed."""
    table = events.table
    table = table[(table[:, TYPE] <= RETRACT) & np.isin(table[:, CANDIDATE], indices)]
    for example, kind, index in table[:, [EXAMPLE, TYPE, CANDIDATE]].tolist():
        traces[index].points.append((example + 1, -1 if kind == REJECT else 1))
    for index, standing in zip(indices.tolist(), engine.standing(indices).tolist(), strict=True):
        points, fate = traces[index].points, traces[index].fate
        if points and (fate, points[-1][1]) in (("accepted", 1), ("rejected", -1)):
            continue
        if not np.isnan(standing):
            points.append((engine.examples, standing))
        elif points and fate == "rejected":
            points.append((engine.examples, -1))


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(np.int64)]
