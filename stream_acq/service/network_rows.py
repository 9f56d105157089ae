"""The journal as a network run reads it, and what one run keeps so that the next reads only what is new."""

import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bn_batch.columns import Column, Reading
from bn_batch.common.errors import InputError
from bn_batch.options import DISCRETE_SCORES
from bn_batch.statistics import Statistics
from bn_batch.summarising import Summary, summarise
from stream_acq.problem import Problem, Variable
from stream_acq.problem.checks import LABEL
from stream_acq.service.entries import Position
from stream_acq.service.state import State
from stream_acq.service.storage import storing

STATISTICS = "statistics.npz"
log = logging.getLogger(__name__)


class TooFewExamples(InputError):
    """A periodic run waits for more."""


class _Earlier(NamedTuple):
    statistics: Statistics | None
    end: Position


def summarise_journal(state: State, latest: int | None, with_label: bool, score: str | None) -> Summary:
    """Of the solutions, or with their label of all examples; perhaps only among the `latest`."""
    problem, path = state.problem, state.folder / STATISTICS
    if problem.schedule is not None:
        raise InputError(f"{state.folder} holds schedules, and a network needs examples that are rows")
    variables = {cell.name: cell.variable for cell in problem.cells}
    variables |= {LABEL: Variable("label", "bool")} if with_label else {}
    if state.manifest.retained is not None:
        path.unlink(missing_ok=True)  # it would outlive the examples in it
    start = state.journal.before_latest(latest) if latest else state.journal.start()
    kept, start = _Earlier(None, start) if latest else _earlier(state, with_label, score)
    if kept is None and problem.dtype.kind == "i":
        kept = Statistics(list(variables), [True] * len(variables))

    loose, words = [], dict[int, str]()  # what `kept` cannot take
    for rows in _rows(state, start, latest, with_label, words):
        if kept is not None and _takes(kept, rows):
            kept.add(rows)
        else:
            loose.append(rows)
    count = sum(map(len, loose)) + (kept.rows if kept else 0)
    if count < 2:
        kind = "examples" if with_label else "solutions"
        raise TooFewExamples(f"a network needs 2 {kind}, and {state.folder} has {count}")

    if kept is not None and not kept.discrete.any():
        if loose:  # sums cannot take a missing cell, so all must be read again
            path.unlink()
            return summarise_journal(state, latest, with_label, score)
        summary = Summary(kept, {}, [])
    else:
        summary = _summary(variables, kept, loose, words, score)
        if kept is None and _is_plain(summary, problem):
            kept, loose = summary.statistics, []
    if kept and not (loose or latest or start == state.journal.end) and state.manifest.retained is None:
        with storing(path) as file:
            kept.write(file, [state.manifest.id, with_label, state.journal.end])
    return summary


def _rows(
    state: State, start: Position, latest: int | None, with_label: bool, words: dict[int, str]
) -> Iterator[np.ndarray]:
    """Also adds the text of unlisted categories to `words`."""
    surplus = state.journal.end.examples - start.examples - latest if latest else 0
    for batch in (entry.examples for entry in state.entries(start)):
        rows, labels = batch.rows[max(0, surplus) :], batch.labels[max(0, surplus) :]
        surplus -= len(batch.labels)
        words.update(batch.names)
        if len(rows := np.column_stack([rows, labels]) if with_label else rows[labels]):
            yield rows


def _takes(statistics: Statistics, rows: np.ndarray) -> bool:
    return rows.dtype.kind == "i" or (not statistics.discrete.any() and not np.isnan(rows).any())


def _is_plain(summary: Summary, problem: Problem) -> bool:
    """Whether every column is a number as it stands, as it will be after any more rows."""
    as_numbers = list(summary.readings.values()) == [Reading(False)] * len(problem.cells)
    return as_numbers and not summary.notes and bool(np.diag(summary.statistics.scatter).all())


def _summary(
    variables: dict[str, Variable],
    kept: Statistics | None,
    loose: list[np.ndarray],
    words: Mapping[int, str],
    score: str | None,
) -> Summary:
    weights = np.ones(sum(map(len, loose)), np.int64)
    if kept is not None:
        rows, counts, numbers = kept.stored_rows()
        if kept.mixed:
            rows = np.hstack([rows, numbers])[:, np.argsort(np.argsort(~kept.discrete, kind="stable"))]
        loose, weights = [rows, *loose], np.append(counts, weights)
    values = np.ascontiguousarray(np.concatenate(loose).T)
    columns = [
        _column(*named, column, words) for named, column in zip(variables.items(), values, strict=True)
    ]
    return summarise(columns, score, weights=weights)


def _column(name: str, variable: Variable, values: np.ndarray, words: Mapping[int, str]) -> Column:
    def spell(code: int) -> str:
        return variable.values[code] if code < len(variable.values) else words.get(code, f"#{code:x}")

    if variable.kind in ("category", "text"):
        return Column(name, "word", values, spell)
    return Column(name, variable.kind if variable.kind in ("time", "clock") else "number", values)


def _earlier(state: State, with_label: bool, score: str | None) -> _Earlier:
    """What earlier runs have counted and how far they read, if the journal goes on from there."""
    journal, start = state.journal, state.journal.start()
    afresh = _Earlier(None, start)
    if not (state.folder / STATISTICS).exists():
        return afresh
    try:
        statistics = Statistics.load(state.folder / STATISTICS)
    except InputError as error:
        log.warning("%s: counting the journal again", error)
        return afresh
    *purpose, reached = statistics.note
    position = Position(*reached)
    if purpose != [state.manifest.id, with_label]:
        return afresh
    # Sums fix the columns' types, which whole numbers or this score may not suit.
    fixes_types = not statistics.discrete.any() and (
        state.problem.dtype.kind == "i" or score in DISCRETE_SCORES
    )
    if (fixes_types or statistics.mixed) and not start.examples:
        return afresh
    if journal.at(position.entry) == position:
        return _Earlier(statistics, position)
    if position.entry < start.entry:
        log.warning(
            "Retention removed %d examples before a network run counted them.",
            start.examples - position.examples,
        )
        return _Earlier(statistics, start)
    return afresh
