import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bn_batch.cli import main
from tests.bn_batch import reference


def run(path, *options, status=0):
    result = CliRunner().invoke(main, ["learn", str(path), *options], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr if status else result.stdout


def saved(table, folder):
    pd.DataFrame(table).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


@pytest.fixture
def collider(tmp_path):
    """a -> c <- b, and d -- e."""
    a, b, c, d, e = np.random.default_rng(1).normal(size=(5, 500))
    table = {"a": a, "b": b, "c": 1 + 2 * a - b + c, "d": d, "e": d + e}
    return table, saved(table, tmp_path)


def test_json(collider):
    table, path = collider
    record = json.loads(run(path, "--format", "json"))
    assert (record["status"], record["rows"], record["gap"], record["score_name"]) == (
        "optimal",
        500,
        0,
        "bic-g",
    )
    assert record["score"] == record["bound"] == pytest.approx(reference.best_score(table, "bic-g"))
    assert record["equivalence_class"]["directed"] == [["a", "c"], ["b", "c"]]
    assert [set(edge) for edge in record["equivalence_class"]["undirected"]] == [{"d", "e"}]
    with_a, without_a = (reference.local_score(table, "c", parents, "bic-g") for parents in ("ab", "b"))
    assert record["arcs"][0]["strength"] == pytest.approx(with_a - without_a)
    (case,) = record["parameters"]["c"]["cases"]
    fitted = np.linalg.lstsq(np.column_stack([np.ones(500), table["a"], table["b"]]), table["c"])[0]
    assert [case["intercept"], *case["coefficients"].values()] == pytest.approx(fitted)
    assert case["standard_deviation"] ** 2 == pytest.approx(reference.squared_error(table, "c", "ab") / 500)


def test_text_dot_and_model_string(collider):
    _, path = collider
    text = run(path)
    assert all(part in text for part in ("(bic-g), proved optimal", "c: a, b", "a -> c"))
    assert re.search(r"[de] -- [de]", text)
    assert re.search(r'"a" -> "c" \[label="[\d.]+", style=solid\]', run(path, "--format", "dot"))
    assert run(path, "--format", "bnlearn", "--require", "e", "d") == "[a][b][c|a:b][d|e][e]\n"
    assert "only discrete networks" in run(path, "--format", "bif", status=2)


def test_options_reach_the_solver(collider):
    table, path = collider
    options = (
        "--score l0-sse --penalty 3 --max-parents 1 --rows 100 --method scip --start-size 0 --time-limit 500"
    )
    record = json.loads(
        run(path, *options.split(), "--forbid", "a", "c", "--ignore", "e", "--format", "json")
    )
    part = {name: table[name][:100] for name in "abcd"}
    expected = reference.best_score(part, "l0-sse", 3, max_parents=1, forbid=[("a", "c")])
    assert (record["score"], record["method"], record["rows"]) == (pytest.approx(expected), "scip", 100)


def test_mixed_parameters_are_fitted_per_category(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    side = np.array(["left", "right"] * 200)
    path = saved({"side": side, "x": x, "y": np.where(side == "left", 3 * x, 5 - x) + 0.1 * noise}, tmp_path)
    cases = json.loads(run(path, "--format", "json", "--require", "x", "y"))["parameters"]["y"]["cases"]
    assert [case["when"] for case in cases] == [["left"], ["right"]]
    assert [case["coefficients"]["x"] for case in cases] == pytest.approx([3, -1], abs=0.05)


def test_pgmpy_reads_the_bif_and_agrees_on_score_and_parameters(tmp_path):
    from pgmpy.readwrite import BIFReader
    from pgmpy.structure_score import BIC

    codes = reference.random_table(5, "bic", 6, 1500)
    frame = pd.DataFrame({name: np.array(["None", "<140", "high"])[column] for name, column in codes.items()})
    path = saved(frame, tmp_path)
    model = BIFReader(string=run(path, "--format", "bif")).get_model()
    assert model.check_model()
    assert BIC(frame).score(model) == pytest.approx(json.loads(run(path, "--format", "json"))["score"])
    child = max(model, key=model.in_degree)
    parents = list(model.get_parents(child))
    assert len(parents) > 1
    for states, share in frame.groupby(parents)[child].value_counts(normalize=True).items():
        assert model.get_cpds(child).get_value(
            **dict(zip([*parents, child], states, strict=True))
        ) == pytest.approx(share)


def test_names_stay_text_in_every_format(tmp_path):
    from pgmpy.readwrite import BIFReader

    column = ["a,b", "a b", "};"] * 20
    path = saved({'x" -> "y': column, "x[0]": column, "x_0_": column, "M. Work": column}, tmp_path)
    assert '"x\\" -> \\"y";' in run(path, "--format", "dot")
    assert re.findall(r"\[([^|\]]+)", run(path, "--format", "bnlearn"))[1:] == ["x_0__", "x_0_", "M. Work"]
    model = BIFReader(string=run(path, "--format", "bif")).get_model()
    assert (len(model), len(model.edges), set(model.get_cardinality().values())) == (4, 3, {3})


@pytest.mark.parametrize("method", ["auto", "scip"])
@pytest.mark.parametrize("seed", range(8))
def test_local_scores_from_a_file(seed, method, tmp_path):
    """Arbitrary scores, in which only one variable may have no parents."""
    random, names = np.random.default_rng(seed), list("abcdefg")
    scores = {
        child: {
            parents: random.normal(10 * len(parents), 5)
            for parents in reference.subsets([name for name in names if name != child], 3)
            if parents == tuple(names[:place][-1:]) or (parents and random.random() < 0.7)
        }
        for place, child in enumerate(names)
    }
    lines = ["7"]
    for child, listed in scores.items():
        lines += [
            f"{child} {len(listed)}",
            *(f"{score} {len(key)} {' '.join(key)}" for key, score in listed.items()),
        ]
    (tmp_path / "scores.jkl").write_text("\r\n".join(lines))
    require = [("b", "c")] * (seed % 2)
    options = ["--method", method, *["--require", "b", "c"] * (seed % 2), "--format", "json"]
    expected = reference.best_of(names, lambda child, parents: scores[child].get(parents, -np.inf), require)
    assert json.loads(run(tmp_path / "scores.jkl", *options))["score"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected the number of variables"),
        ("2\na 1\n-1 0\n", "ends after line 3"),
        ("1\na 1\nnan 0\n", "line 3: expected a finite score for a"),
        ("1\na 1\n-1 1 z\n", "line 3: the parent z"),
        ("1\na 1\n-1 0\n-2 0\n", "line 4: expected the end"),
        ("2\na 1\n-1 1 b\nb 1\n-1 1 a\n", "no acyclic network"),
    ],
)
def test_bad_local_scores(text, message, tmp_path):
    (tmp_path / "scores.jkl").write_text(text)
    assert message in run(tmp_path / "scores.jkl", status=2)


def test_help_imports_nothing_heavy():
    code = "import sys, bn_batch.cli; print({'numpy', 'numba', 'pyarrow', 'pyscipopt'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
