"""How good a network gets, and how soon, on samples of large known networks.

The other programs' scores and times are as recorded in bn/large/reference.json. Fails on a false bound.
"""

import json
import sys

import numpy as np
from network_cases import measure, parser_for, peak_megabytes, print_header, print_row, read_cases, warm_up

from bn_batch.graphs import compelled


def distance(one: dict[str, list[str]], other: dict[str, list[str]]) -> int:
    """The structural Hamming distance between their equivalence classes."""
    marks = []
    for parents in (one, other):
        arrows = np.array([np.isin(list(one), parents[child]) for child in one])
        marks.append(arrows | (arrows & ~compelled(arrows)).T)
    different = marks[0] != marks[1]
    return int((different | different.T).sum()) // 2


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--time-limit", type=float, default=20)
    parser.add_argument("--max-parents", type=int)
    parser.set_defaults(large=True)
    options, wrong = parser.parse_args(), False
    warm_up()
    print_header(
        "Case", "Variables", "Over the true network", "Distance", "Passes tabu, s", "Tabu, s",
        "Passes the truth, s", "Proved parents", "Wall s", "Peak MB",
    )  # fmt: skip
    for case in read_cases(options):
        if not case.others:
            continue
        tabu, truth, reports = case.others["bnlearn 5.1 tabu"], case.others["true network"], []
        limited = case._replace(max_parents=options.max_parents)
        result, _, wall = measure(
            limited, case.table(), time_limit=options.time_limit, progress=reports.append
        )
        passes = [
            next((f"{report.seconds:.1f}" for report in reports if report.score > peer["score"] - 0.05), "-")
            for peer in (tabu, truth)
        ]
        parents = json.loads(case.path.with_name(case.path.name.replace("csv.gz", "true.json")).read_text())
        wrong |= options.max_parents is None and result.bound < case.best_score
        print_row(
            case.title, len(parents), f"{result.score - truth['score']:.1f}",
            distance(result.parents, parents), passes[0], tabu["cpu"], passes[1], result.proved_parents,
            f"{wall:.1f}", f"{peak_megabytes():.0f}",
        )  # fmt: skip
    sys.exit(wrong)


if __name__ == "__main__":
    main()
