"""Under a time limit, compares our network with that of pgmpy's hill climbing.

pgmpy's network is rescored by this package, so both scores follow one formula. On real columns pgmpy is
given a score that reads a covariance matrix: its own fits a model per family, which is far slower.
It may take six times our limit; a star marks the runs that it had not finished by then.
"""

import contextlib
import functools
import math
import signal
import sys
import time

import numpy as np
import pandas as pd
from network_cases import (
    Case,
    measure,
    parser_for,
    peak_megabytes,
    print_header,
    print_row,
    read_cases,
    warm_up,
)
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import BIC, BDeu, BICGauss


class CovarianceBic(BICGauss):
    def __init__(self, data: pd.DataFrame) -> None:
        super().__init__(data)
        self.covariance = np.cov(data.to_numpy(), rowvar=False, bias=True)
        self._cached_local_score = functools.cache(self._local_score)
        self.places = {name: place for place, name in enumerate(data)}

    def _local_score(self, variable: str, parents: tuple[str, ...]) -> float:
        places = [self.places[name] for name in (*parents, variable)]
        variance = np.linalg.cholesky(self.covariance[np.ix_(places, places)])[-1, -1] ** 2
        rows = len(self.data)
        return -rows / 2 * (math.log(2 * math.pi * variance) + 1) - math.log(rows) / 2 * (len(parents) + 2)


def peer_score(case: Case, table, limit: float) -> tuple[float, str]:
    frame = table.to_pandas().astype(float if case.score == "bic-g" else "category")
    scorers = {"bic": BIC, "bdeu": lambda data: BDeu(data, equivalent_sample_size=1), "bic-g": CovarianceBic}
    started = time.process_time()
    scorer, graph, arrows, finished = scorers[case.score](frame), None, set(), False
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, limit)  # on a dense graph, one step can outlast the limit
    with contextlib.suppress(KeyboardInterrupt):
        while not finished:
            search = HillClimbSearch(
                scorer,
                graph,
                max_indegree=case.max_parents,
                return_type="dag",
                max_iter=10,
                show_progress=False,
            )
            graph = search.fit(frame).causal_graph_
            finished, arrows = set(graph.edges) == arrows, set(graph.edges)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    seconds = f"{time.process_time() - started:.1f}" + "*" * (not finished)
    others = [(a, b) for a in frame for b in frame if a != b and (a, b) not in arrows]
    return case.learn(table, require=arrows, forbid=others).score, seconds


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--time-limit", type=float, default=10)
    options = parser.parse_args()
    warm_up()
    print_header("No.", "Case", "Status", "Score", "Gap", "Wall s", "Peak MB", "Over pgmpy", "pgmpy, CPU s")
    failed = False
    for case in read_cases(options, unscored=True):
        table = case.table()
        result, _, wall = measure(case, table, time_limit=options.time_limit)
        theirs, seconds = peer_score(case, table, 6 * options.time_limit)
        failed |= result.score < theirs - 1e-3 or wall > 1.1 * options.time_limit
        failed |= not (case.best_score or theirs) - 1e-3 <= result.bound < math.inf
        print_row(
            case.number, case.title, result.status, f"{result.score:.1f}", f"{result.gap:.1f}", f"{wall:.2f}",
            f"{peak_megabytes():.0f}", f"{result.score - theirs:.1f}", seconds,
        )  # fmt: skip
    sys.exit(failed)


if __name__ == "__main__":
    main()
