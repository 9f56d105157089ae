"""Learns from public acquisition data with default settings, and judges each model.

Pairs of files: the share of the test file that the training file's model classifies correctly.
PTHG-21: learn from a seeded 80%; solve the CPMpy export for 100 varied solutions and test them with a
checker written from the problem's definition; test the held-out solutions against the export's constraints.
Times are warm CPU seconds on the whole file: building the bias, learning and printing the compact model.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_acq import Learner, Model

VARIED = 100


class Data(NamedTuple):
    variables: dict
    rows: np.ndarray
    labels: np.ndarray


class Result(NamedTuple):
    measure: str
    value: str
    passed: bool


def distinct(values) -> bool:
    values = np.ravel(values)
    return len(set(values.tolist())) == len(values)


def queens(x: np.ndarray) -> bool:
    return distinct(x) and distinct(x + np.arange(len(x))) and distinct(x - np.arange(len(x)))


def all_interval(x: np.ndarray) -> bool:
    return distinct(x) and distinct(np.abs(np.diff(x)))


def magic(x: np.ndarray) -> bool:
    lines = {*x.sum(axis=0), *x.sum(axis=1), np.trace(x), np.trace(x[::-1])}
    return distinct(x) and lines == {len(x) * (len(x) ** 2 + 1) // 2}


def boolean_queens(x: np.ndarray) -> bool:
    return bool((x.sum(axis=1) == 1).all()) and queens(x.argmax(axis=1))


def latin(x: np.ndarray) -> bool:
    return all(map(distinct, x)) and all(map(distinct, x.T))


def sudoku(x: np.ndarray) -> bool:
    return latin(x) and all(map(distinct, x.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)))


# Training file, test file (None: split the training file's distinct rows), shape.
PAIRS = {
    "sudoku": ("language-free-acq/sudoku/sudoku_1_train", "language-free-acq/sudoku/sudoku_test", (9, 9)),
    "golomb": (
        "language-free-acq/golombruler/golombruler_1",
        "language-free-acq/golombruler/golomb_test",
        (),
    ),
    "queens": ("language-free-acq/queens/8_queens_1_train", None, ()),
    "schur": ("language-free-acq/schurslemma/9_schurs_lemma_1", None, ()),
    **{
        name: (f"tacq/{stem}_train", f"tacq/{stem}_test", shape)
        for name, stem, shape in [
            ("exam-3", "examtimetabling_3s-2cps-3days-2slots-2r", (3, 2)),
            ("exam-4", "examtimetabling_4s-3cps-3days-2slots-2r", (4, 3)),
            ("nurse-4", "nurserostering_4d-2s-4nps-12n", (4, 2, 4)),
            ("nurse-5", "nurserostering_5d-3s-5nps-18n", (5, 3, 5)),
        ]
    },
}
# File, checker, COUNT-CP's CPU seconds as given with the data.
CHALLENGE = {
    "queens-10": ("type02-instance6", queens, None),
    "queens-11": ("type02-instance7", queens, 0.8),
    "all-interval-10": ("type08-instance6", all_interval, None),
    "magic-4": ("type10-instance2", magic, 1.8),
    "boolean-queens-8": ("type20-instance4", boolean_queens, 26),
    "latin-6": ("type21-instance2", latin, 7.2),
    "sudoku-9": ("type06-instance1", sudoku, 60),
}
NAMES = [*PAIRS, *CHALLENGE, "bundesliga"]


def read_csv(path: Path, shape: tuple[int, ...]) -> Data:
    table = np.loadtxt(path, np.int64, delimiter=",")
    rows = table[:, :-1]
    variable = {"shape": list(shape or rows.shape[1:]), "domain": [int(rows.min()), int(rows.max())]}
    return Data({"x": variable}, rows, table[:, -1] == 1)


def read_challenge(path: Path) -> Data:
    stored = json.loads(path.read_text())
    ((name, template),) = stored["formatTemplate"].items()
    cells = np.array(template)
    domain = [min(cell["low"] for cell in cells.flat), max(cell["high"] for cell in cells.flat)]
    rows = np.array([np.ravel(example[name]) for example in stored["solutions"] + stored["nonSolutions"]])
    labels = np.arange(len(rows)) < len(stored["solutions"])
    return Data({name: {"shape": list(cells.shape), "domain": domain}}, rows, labels)


def split(data: Data, seed: int) -> tuple[Data, Data]:
    places = np.random.default_rng(seed).permutation(np.unique(data.rows, axis=0, return_index=True)[1])
    train, test = (
        Data(data.variables, data.rows[p], data.labels[p]) for p in np.split(places, [len(places) * 4 // 5])
    )
    return train, test


def learn(data: Data) -> Model:
    learner = Learner({"name": "benchmark", "variables": data.variables})
    learner.learn_many(data.rows, data.labels)
    return learner.model()


def broken_by(model: Model, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that break each learned constraint, by Python's own `eval` of its text."""
    ((name, columns),) = model.problem.columns.items()
    examples = [{name: row[columns]} for row in rows]
    codes = {c.constraint: compile(c.constraint, "constraint", "eval") for c in model.constraints}
    return {text: np.array([not eval(code, {}, e) for e in examples], bool) for text, code in codes.items()}


def exported(model: Model) -> tuple:
    """The export's CPMpy model and its one array."""
    names: dict = {"__name__": "export"}
    exec(model.render("cpmpy"), names)
    (array,) = names["variables"].values()
    return names["model"], array


def satisfy_export(model: Model, rows: np.ndarray) -> np.ndarray:
    program, array = exported(model)
    satisfied = []
    for row in rows.tolist():
        for variable, value in zip(array.flat, row, strict=True):
            variable._value = value
        satisfied.append(all(constraint.value() for constraint in program.constraints))
    return np.array(satisfied)


def varied_solutions(model: Model, seed: int) -> Iterator[np.ndarray]:
    """Distinct solutions, each sought from a fresh random assignment."""
    import cpmpy

    program, array = exported(model)
    solver, rng, cells = (
        cpmpy.SolverLookup.get("ortools", program),
        np.random.default_rng(seed),
        list(array.flat),
    )
    for attempt in range(VARIED):
        solver.solution_hint(cells, [int(rng.integers(cell.lb, cell.ub + 1)) for cell in cells])
        settings = {
            "num_workers": 1,
            "random_seed": attempt,
            "cp_model_presolve": False,
            "linearization_level": 0,
        }
        if not solver.solve(**settings, cp_model_probing_level=0, symmetry_level=0):
            return
        solution = array.value().astype(int)
        yield solution
        solver += cpmpy.any([cell != int(value) for cell, value in zip(cells, solution.flat, strict=True)])


def share(measure: str, good: np.ndarray, target: float) -> Result:
    value = float(np.mean(good)) if len(good) else 0
    return Result(
        f"{measure} (target {target:.0%})", f"{int(np.sum(good))}/{len(good)} = {value:.1%}", value >= target
    )


def judge_pair(name: str, folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    train_file, test_file, shape = PAIRS[name]
    train = read_csv(folder / f"{train_file}.csv", () if options.flat else shape)
    train, test = (
        (train, read_csv(folder / f"{test_file}.csv", shape)) if test_file else split(train, options.seed)
    )
    model = shown(learn(train), test, options)
    satisfied = model.check(test.rows).satisfied
    yield share("test rows classified", satisfied == test.labels, 0.99)
    if (satisfied != test.labels).any():
        wrong = f"{(test.labels & ~satisfied).sum()} refused, {(satisfied & ~test.labels).sum()} let in"
        yield Result("  of the wrong ones", wrong, True)
    if name == "sudoku":
        kinds = sum(text.startswith("alldifferent(") for text in model.compact)
        yield Result(
            "compact model (27 alldifferent)",
            f"{kinds} of {len(model.compact)}",
            kinds == len(model.compact) == 27,
        )


def judge_challenge(name: str, folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    stem, valid, peer_seconds = CHALLENGE[name]
    path = folder / "pthg21" / f"{stem}.json"
    data = read_challenge(path)
    (shape,) = (variable["shape"] for variable in data.variables.values())
    if not all(valid(row.reshape(shape)) for row in data.rows[data.labels]):
        raise SystemExit(f"the checker for {name} refuses one of the file's solutions")
    train, test = split(data, options.seed)
    model = shown(learn(train), test, options)
    yield share("held-out solutions kept", satisfy_export(model, test.rows[test.labels]), 0.98)
    if not options.no_solving:
        solutions = varied_solutions(model, options.seed)
        yield share("varied solutions valid", np.array([valid(x) for x in solutions]), 0.95)
    if peer_seconds and not options.no_timing:
        start = time.process_time()
        learn(data).render()
        seconds = time.process_time() - start
        value = f"{seconds:.2f} s; {command_seconds(path):.2f} s as a command"
        yield Result(f"learning (COUNT-CP {peer_seconds} s)", value, seconds <= peer_seconds / 2)


def command_seconds(path: Path) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    subprocess.run(
        [Path(sys.executable).with_name("stream-acq"), "learn", path], check=True, capture_output=True
    )
    return used() - start


def judge_bundesliga(_: str, folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    """A rule is found if the exported model has no solution that breaks it."""
    import cpmpy

    rows = np.loadtxt(folder / "openfootball/bundesliga-home-games.csv", np.int64, delimiter=",", skiprows=1)
    data = Data({"home": {"shape": [34], "domain": [0, 1]}}, rows, np.ones(len(rows), bool))
    model = shown(learn(data), data, options)
    program, home = exported(model)
    rules = {
        "mirrored halves": [home[i] != home[i + 17] for i in range(17)],
        "17 home games": [home.sum() == 17],
        "never three running": [home[i : i + 3].sum() != k for i, k in itertools.product(range(32), (0, 3))],
    }
    for name, parts in rules.items():
        implied = [
            not cpmpy.Model(program.constraints, ~part).solve("ortools", num_workers=1) for part in parts
        ]
        yield share(name, np.array(implied), 1)
    yield share("seasons kept", satisfy_export(model, rows), 1)


def shown(model: Model, test: Data, options: argparse.Namespace) -> Model:
    if options.show:
        print(model.render())
    if options.broken:
        solutions = test.rows[test.labels]
        refused = solutions[~model.check(solutions).satisfied][:100]
        broken = broken_by(model, refused)
        for c in sorted(model.constraints, key=lambda c: -broken[c.constraint].sum())[: options.broken]:
            if count := broken[c.constraint].sum():
                print(f"  {count} of {len(refused)} refused solutions break {c.constraint}", end=" ")
                print(f"({c.family}, {c.status}, a={c.a}, r={c.r}, evidence {c.evidence:.1f})")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds acquisition/")
    parser.add_argument(
        "--only", nargs="+", choices=NAMES, default=NAMES, metavar="NAME", help=", ".join(NAMES)
    )
    parser.add_argument("--seed", type=int, default=0, help="of the splits and the varied solutions")
    parser.add_argument("--show", action="store_true", help="print each model")
    parser.add_argument(
        "--broken", type=int, nargs="?", const=15, help="list constraints that true solutions break"
    )
    parser.add_argument("--flat", action="store_true", help="give the pairs of files no shapes")
    parser.add_argument("--no-solving", action="store_true", help="skip the varied solutions")
    parser.add_argument("--no-timing", action="store_true")
    options = parser.parse_args()
    judges: dict[str, Callable] = dict.fromkeys(PAIRS, judge_pair) | dict.fromkeys(CHALLENGE, judge_challenge)
    failed = False
    for name in options.only:
        for result in judges.get(name, judge_bundesliga)(name, options.data / "acquisition", options):
            print(
                f"{name:<17} {result.measure:<38} {result.value:<34} {'' if result.passed else 'FAILS'}",
                flush=True,
            )
            failed |= not result.passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
