"""Proves the reference cases, and compares wall time with GOBNILP's recorded times, which are for one core.

Reading the file and loading compiled code are left out; everything else in `learn` counts. Peak memory is
the process's so far, so give one case with --only to see its own. Fails on a wrong
score or bound, or a missing proof.
"""

import sys

import numpy as np
from network_cases import (
    Case,
    geometric_mean,
    measure,
    parser_for,
    peak_megabytes,
    print_header,
    print_row,
    read_cases,
    warm_up,
)

from bn_batch import Tuning
from bn_batch.common.tables.reading import read_table


def fresh_table(case: Case, seed: int):
    """Other rows of the file, or else a resample. An odd seed also drops a fifth of the columns."""
    random, whole = np.random.default_rng(seed), read_table(case.path)
    if whole.num_rows >= 2 * case.rows:
        rows = case.rows + random.choice(whole.num_rows - case.rows, case.rows, replace=False)
    else:
        rows = random.choice(whole.num_rows, case.rows)
    columns = random.permutation(whole.num_columns)[: whole.num_columns - seed % 2 * (whole.num_columns // 5)]
    return whole.take(rows).select(columns.tolist())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--open", action="store_true", help="the cases with no known proof instead")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--time-limit", type=float, default=300)
    parser.add_argument("--fresh", type=int, metavar="SEED", help=fresh_table.__doc__)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    cases = [case for case in read_cases(options) if options.only or case.proven != options.open]
    warm_up()
    print_header(
        "No.", "Case", "Status", "Over reference", "Gap", "Proved parents", "Next gap", "CPU s", "Wall s",
        "Peak MB", "Nodes", "Families", "In LP", "GOBNILP, CPU s", "Ratio",
    )  # fmt: skip
    ratios, wrong = [], False
    for case in cases:
        table = case.table() if options.fresh is None else fresh_table(case, options.fresh)
        result, cpu, wall = measure(
            case,
            table,
            method=options.method,
            time_limit=options.time_limit,
            tuning=Tuning(threads=options.threads),
        )
        over = "-"
        if options.fresh is None:
            over = f"{round(result.score - case.best_score, 4) + 0:.4f}"
            wrong |= result.bound < case.best_score - 1e-3
            wrong |= case.proven and result.score > case.best_score + 1e-3
        wrong |= case.proven and result.status != "optimal"
        if result.status == "optimal" and (case.gobnilp or 0) >= 1:
            ratios.append(case.gobnilp / wall)
        counters = result.counters
        print_row(
            case.number, case.title, result.status, over, f"{result.gap:.1f}", result.proved_parents,
            f"{result.next_gap:.1f}", f"{cpu:.2f}", f"{wall:.3f}", f"{peak_megabytes():.0f}",
            counters.nodes, counters.families_scored, counters.families_in_lp,
            case.gobnilp or "-", f"{case.gobnilp / wall:.1f}" if case.gobnilp else "-",
        )  # fmt: skip
    if ratios:
        print(
            f"\nOn {len(ratios)} proved cases that took GOBNILP 1 s or more (as recorded, not in this run): "
            f"geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x"
        )
    sys.exit(wrong)


if __name__ == "__main__":
    main()
