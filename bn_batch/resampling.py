"""How often each arc comes back when the rows are drawn again with replacement (Friedman et al., 1999)."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.graphs import compelled
from bn_batch.result import LearnedArc, Result
from bn_batch.solver.problem import Scoreboard
from bn_batch.statistics import Statistics


class Votes(NamedTuple):
    resamples: int
    arrows: Array
    """[child, parent]: in how many resamples. An arc that the data leave open counts half each way."""


def resample(
    statistics: Statistics,
    numbers: Array | None,
    times: int,
    search: Callable[[Statistics], Array],
    status: Scoreboard,
) -> Votes:
    """`numbers` are the rows that statistics of numbers alone lack. A stopped search is not counted."""
    categories, weights, kept = statistics.stored_rows()
    numbers = kept if numbers is None else numbers
    random, done, totals = np.random.default_rng(0), 0, np.zeros((len(statistics.names),) * 2)
    for _ in range(times):
        drawn = Statistics(statistics.names, statistics.discrete.tolist(), statistics.labels)
        if statistics.discrete.all():
            counts = random.multinomial(statistics.rows, weights / statistics.rows)
            drawn.add_parts(categories[counts > 0], np.zeros((0, 0)), counts[counts > 0])
        else:
            rows = random.integers(statistics.rows, size=statistics.rows)
            drawn.add_parts(categories[rows] if statistics.mixed else np.zeros((len(rows), 0)), numbers[rows])
        try:
            arrows = search(drawn)
        except InputError:  # these rows cannot fit the required arcs
            continue
        if status.stopped:
            break
        undecided = arrows & ~compelled(arrows)
        totals += arrows + (undecided.T.astype(float) - undecided) / 2
        done += 1
    return Votes(done, totals)


def with_confidence(result: Result, votes: Votes, asked: int) -> Result:
    names, links = list(result.parents), votes.arrows + votes.arrows.T
    places = {name: place for place, name in enumerate(names)}

    def measured(arc: LearnedArc) -> LearnedArc:
        arrow = places[arc.child], places[arc.parent]
        direction = float(votes.arrows[arrow] / links[arrow]) if links[arrow] else None
        return replace(arc, confidence=float(links[arrow] / votes.resamples), direction=direction)

    if votes.resamples < asked:
        note = f"only {votes.resamples} of {asked} resamples were finished; a longer --time-limit allows more"
        result = replace(result, notes=[*result.notes, note])
    if not votes.resamples:
        return result
    likelier = (votes.arrows > votes.arrows.T) | np.tril(votes.arrows == votes.arrows.T)
    usual = likelier & (2 * links > votes.resamples)
    others = [
        measured(LearnedArc(names[parent], names[child], None, False))
        for child, parent in np.argwhere(usual).tolist()
        if names[parent] not in result.parents[names[child]]
        and names[child] not in result.parents[names[parent]]
    ]
    return replace(
        result, arcs=list(map(measured, result.arcs)), other_arcs=others, resamples=votes.resamples
    )
