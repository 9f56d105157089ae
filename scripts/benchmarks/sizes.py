"""Learns PTHG-21's problems from few solutions or from smaller sizes, with default settings.

Each model is made by `stream-acq learn`, and judged on the share of held-out solutions that `stream-acq
check` keeps, and of its CPMpy export's varied solutions that a checker written from the problem's definition
calls valid. `random` counts the models that are not empty, of arrays that obey no rule.
"""

import argparse
import itertools
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cpmpy
import numpy as np
from click.testing import CliRunner
from public_data import all_interval, boolean_queens, distinct, latin, magic, queens

from stream_acq import Model
from stream_acq.cli import main as stream_acq
from stream_acq.examples.files import open_examples

MARK = 0.95
PINNED_MARKS = 4  # of a ruler of eleven, which would otherwise take minutes to solve


def golomb(marks: np.ndarray, length: np.ndarray) -> bool:
    gaps = [later - mark for mark, later in itertools.combinations(marks, 2)]
    return distinct(gaps) and min(gaps) > 0 and marks[0] == 0 and marks[-1] == length


def sudoku(x: np.ndarray) -> bool:
    side = round(len(x) ** 0.5)
    return latin(x) and all(map(distinct, x.reshape([side] * 4).swapaxes(1, 2).reshape(x.shape)))


def orthogonal(one: np.ndarray, other: np.ndarray) -> bool:
    return latin(one) and latin(other) and len(set(zip(one.flat, other.flat, strict=True))) == one.size


def design(x: np.ndarray) -> bool:
    return {*x.sum(axis=0)} == {4} and all(a @ b == 3 for a, b in itertools.combinations(x, 2))


CHECKERS: dict[str, Callable[..., bool]] = {
    "02": queens,
    "04": golomb,
    "06": sudoku,
    "08": all_interval,
    "10": magic,
    "11": orthogonal,
    "12": design,
    "20": boolean_queens,
    "21": latin,
}
RANDOM = [
    ((8,), 8),
    ((20,), 100),
    ((30,), 2),
    ((4, 4), 4),
    ((5, 5), 25),
    ((9, 9), 9),
    ((8, 14), 2),
    ((6, 7), 3),
]


def command(*arguments: object) -> str:
    result = CliRunner().invoke(stream_acq, [*map(str, arguments)], catch_exceptions=False)
    if result.exit_code > 1:
        raise SystemExit(result.output)
    return result.stdout


def written(path: Path, document: dict, solutions: list, non_solutions: list) -> Path:
    path.write_text(
        json.dumps(document | {"solutions": solutions, "nonSolutions": non_solutions, "tests": []})
    )
    return path


def varied_solutions(model: Model, known: list[dict], count: int, seed: int) -> Iterator[list[np.ndarray]]:
    """Distinct solutions, each sought from a fresh random assignment."""
    names: dict = {"__name__": "export"}
    exec(model.render("cpmpy"), names)
    arrays = [np.array(variable, object) for variable in names["variables"].values()]
    cells, rng = [cell for array in arrays for cell in array.flat], np.random.default_rng(seed)
    solver = cpmpy.SolverLookup.get("ortools", names["model"])
    if "objective" in known[0] and len(known[0]["list"]) > 9:
        starts = ([arrays[0][k] == one["list"][k] for k in range(1, PINNED_MARKS)] for one in known)
        solver += cpmpy.any(map(cpmpy.all, starts))
    for attempt in range(count):
        solver.solution_hint(cells, [int(rng.integers(cell.lb, cell.ub + 1)) for cell in cells])
        quick = {"cp_model_presolve": False, "linearization_level": 0, "cp_model_probing_level": 0}
        if not solver.solve(
            max_deterministic_time=30, num_workers=1, random_seed=attempt, symmetry_level=0, **quick
        ):
            return
        yield [np.vectorize(lambda cell: int(cell.value()))(array) for array in arrays]
        solver += cpmpy.any([cell != int(cell.value()) for cell in cells])


def judged(kind: str, files: list[Path], document: dict, held: list, options: argparse.Namespace) -> bool:
    stored, test = options.folder / "model.json", written(options.folder / "test.json", document, held, [])
    stored.write_text(command("learn", *files, "--format", "json"))
    checked = json.loads(command("check", stored, test, "--format", "json"))["examples"]
    kept = [example["satisfied"] for example in checked]
    model = Model.load(stored).like(open_examples(test).problem)
    solutions = varied_solutions(model, document["solutions"], options.solutions, options.seed)
    valid = [CHECKERS[kind](*arrays) for arrays in solutions]
    passed = bool(valid and np.mean(kept) >= MARK and np.mean(valid) >= MARK)
    print(
        f"kept {sum(kept)}/{len(kept)}, valid {sum(valid)}/{len(valid)}", "FAILS" * (not passed), flush=True
    )
    if options.show and not passed:
        print(model)
    return passed


def trial(mode: str, kind: str, options: argparse.Namespace) -> bool:
    *smaller, largest = paths = sorted(options.data.glob(f"acquisition/pthg21/type{kind}-*.json"))
    passed = True
    for path in paths if options.every_size and mode != "smaller" else [largest]:
        document, rng = json.loads(path.read_text()), np.random.default_rng(options.seed)
        unique = list({json.dumps(solution): solution for solution in document["solutions"]}.values())
        solutions = [unique[n] for n in rng.permutation(len(unique))]
        count = {"one": 1, "five": 5, "most": len(solutions) * 4 // 5, "smaller": 0}[mode]
        wrong = document["nonSolutions"][: len(document["nonSolutions"]) * 4 // 5 * (mode == "most")]
        files = [written(options.folder / path.name, document, solutions[:count], wrong)]
        print(f"{mode:<8}{path.stem:<18}", end="")
        passed &= judged(kind, files if count else smaller, document, solutions[count:] or solutions, options)
    return passed


def random_arrays(count: int, options: argparse.Namespace) -> bool:
    rng, path, found = np.random.default_rng(options.seed), options.folder / "random.json", 0
    for shape, levels in itertools.islice(itertools.cycle(RANDOM), options.runs):
        low, high = (0, 1) if levels == 2 else (1, levels)
        template = {"formatTemplate": {"x": np.full(shape, {"low": low, "high": high}).tolist()}}
        arrays = [{"x": rng.integers(low, high + 1, shape).tolist()} for _ in range(count)]
        model = json.loads(command("learn", written(path, template, arrays, []), "--format", "json"))
        found += bool(model["constraints"])
        if options.show and model["constraints"]:
            print(shape, levels, model["compact"][:3])
    print(f"random  {count} at a time: {options.runs - found} of {options.runs} models are empty")
    return found <= (1 - MARK) * options.runs


def main() -> None:
    trials = {"one": ["06", "10", "21"], "five": [*CHECKERS], "most": [*CHECKERS], "random": []}
    trials["smaller"] = [kind for kind in CHECKERS if kind not in ("11", "12")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds acquisition/")
    parser.add_argument(
        "--modes", nargs="+", choices=trials, default=[*trials], help="most is 80%% of a file"
    )
    parser.add_argument("--types", nargs="+", choices=CHECKERS)
    parser.add_argument("--every-size", action="store_true", help="not only each type's largest")
    parser.add_argument("--solutions", type=int, default=40, help="how many to ask of each model")
    parser.add_argument("--runs", type=int, default=100, help="of random arrays")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print the models that fail")
    options, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        for mode in options.modes:
            results += [
                trial(mode, kind, options) for kind in trials[mode] if kind in (options.types or [kind])
            ]
            results += [random_arrays(count, options) for count in (1, 5) if mode == "random"]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
