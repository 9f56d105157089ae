"""How learning went, found by replaying the journal."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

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
_MOST_FOLLOWED = 20_000  # candidates, whose standing can be kept at every mark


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


class _Look(NamedTuple):
    """At some candidates, after so many examples."""

    examples: int
    decisions: np.ndarray  # since the last look
    standings: np.ndarray

    @classmethod
    def at(cls, indices: np.ndarray, engine: Engine, events: Events) -> _Look:
        table = events.table
        table = table[(table[:, TYPE] <= RETRACT) & np.isin(table[:, CANDIDATE], indices)]
        return cls(engine.examples, table, engine.standing(indices))


def replay(state: State, examples: int, seconds: float, report: Callable[[float], None]) -> History:
    """The first `examples` of the epoch, or as many as fit in about `seconds`. `report` gets the share done.

    A sample of each fate is drawn. Of a large bias, a first pass finds the fates and a second follows those.
    """
    dropped = state.journal.start().examples - state.manifest.first_example
    marks = np.unique(np.geomspace(1, max(1, examples - dropped), _MARKS).round().astype(np.int64))
    engine, progress, tables = _new_engine(state), [], [NO_EVENTS]
    passes, looks, started = 1 + (engine.bias.size > _MOST_FOLLOWED), [], time.monotonic()
    for events in _steps(state, engine, marks):
        progress.append((engine.examples, engine.progress()))
        kinds = events.table[:, TYPE]
        tables += [events.table[(kinds == ACCEPT) | (kinds == RETRACT)]]
        tables += [_spread(events.table[kinds == REJECT], 2)]
        if passes == 1:
            looks.append(_Look.at(np.arange(engine.bias.size + len(engine.bias.added)), engine, events))
        spent = passes * (time.monotonic() - started) / seconds
        report(max(spent, engine.examples / marks[-1]) / passes)
        if spent >= 1:
            break
    decisions = np.concatenate(tables)
    retractions = Events(decisions[decisions[:, TYPE] == RETRACT], engine.bias, 0, 0, 0)
    traces, end = _chosen(engine, decisions), engine.examples
    places = {index: index for index in traces}
    if traces and passes == 2:
        engine, places = _new_engine(state), {index: place for place, index in enumerate(sorted(traces))}
        for events in _steps(state, engine, np.append(marks[marks < end], end)):
            looks.append(_Look.at(np.array([*places]), engine, events))
            report(0.5 + engine.examples / end / 2)
    for look in looks:
        _extend(traces, places, look)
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


def _extend(traces: dict[int, Trace], places: dict[int, int], look: _Look) -> None:
    """Decisions fall at their exact examples. A path ends where its candidate's fate is sealed."""
    for example, kind, index in look.decisions[:, [EXAMPLE, TYPE, CANDIDATE]].tolist():
        if index in traces:
            traces[index].points.append((example + 1, -1 if kind == REJECT else 1))
    for index, place in places.items():
        points, fate = traces[index].points, traces[index].fate
        if points and (fate, points[-1][1]) in (("accepted", 1), ("rejected", -1)):
            continue
        # A fitted rule has no standing before it is nominated.
        if place < len(look.standings) and not np.isnan(standing := look.standings.item(place)):
            points.append((look.examples, standing))
        elif points and fate == "rejected":
            points.append((look.examples, -1))


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(np.int64)]
