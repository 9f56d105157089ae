"""The table of Cussens (2022) on gaussian.test: seconds by starting size k, for both pricers.

The penalty is log(rows) per parent, which makes l0-log the BIC. Fails if the runs disagree.
"""

import sys

from network_cases import Case, measure, parser_for, print_header, print_row, warm_up

from bn_batch import Tuning

PUBLISHED = {"l0-log": (478, 463, 151, 80, "-", 2), "l0-sse": (12.7, 11.8, 9.2, 3.1, 0.1, 0.1)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--time-limit", type=float, default=600)
    options = parser.parse_args()
    warm_up()
    print_header(
        "Score",
        "k",
        "Published, s",
        "Nonlinear, CPU s",
        "Search, CPU s",
        "Searches",
        "Priced",
        "In LP of 448",
    )
    agreed = True
    for score, published in PUBLISHED.items():
        case = Case(0, options.data / "bn/gaussian.test.csv.gz", 5000, score, None)
        table = case.table()
        optimum = case.learn(table).score
        for size in options.only or range(1, 7):
            runs = [
                measure(
                    case, table, method="scip", time_limit=options.time_limit, tuning=Tuning(size, pricer)
                )
                for pricer in ("nonlinear", "search")
            ]
            agreed &= all(
                run.result.status == "optimal" and abs(run.result.score - optimum) < 1e-3 for run in runs
            )
            counters = runs[1].result.counters
            times = (f"{run.cpu:.2f}" for run in runs)
            print_row(
                score,
                size,
                published[size - 1],
                *times,
                counters.searches,
                counters.families_priced,
                counters.families_in_lp,
            )
    print(f"\nBoth pricers proved the optimum of dynamic programming every time: {agreed}")
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
