"""Using a learned network: log-likelihoods, other libraries, resamples and plain words."""

import json
import math

import networkx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from bn_batch import Statistics, learn
from bn_batch.cli import main
from bn_batch.common.errors import InputError
from bn_batch.formats import render
from tests.bn_batch import reference
from tests.bn_batch.test_cli import run, saved


def score(*arguments, status=0):
    result = CliRunner().invoke(main, ["score", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr if status else result.stdout


def test_pgmpy_agrees_on_categories_and_answers_a_query():
    from pgmpy.inference import VariableElimination
    from pgmpy.sampling import BayesianModelSampling

    frame = pd.DataFrame(reference.random_table(5, "bic", 6, 1500))
    result, words = learn(frame), frame.astype(str)
    model = result.to_pgmpy()
    assert model.check_model()
    expected = [math.log(model.get_state_probability(row)) for row in words[:30].to_dict("records")]
    assert result.log_likelihoods(frame[:30]) == pytest.approx(expected)
    child = max(model, key=model.in_degree)
    given = words.loc[0, result.parents[child]]
    answer = VariableElimination(model).query([child], given.to_dict(), show_progress=False)
    alike = words[(words[given.index] == given).all(axis=1)]
    assert answer.get_value(**{child: "0"}) == pytest.approx((alike[child] == "0").mean())
    assert BayesianModelSampling(model).forward_sample(5, seed=0, show_progress=False).shape == (5, 6)


def test_pgmpy_agrees_on_numbers():
    frame = pd.DataFrame(reference.random_table(1, "bic-g", 6, 500))
    result = learn(frame)
    model = result.to_pgmpy()
    joint = stats.multivariate_normal(*model.to_joint_gaussian())
    expected = joint.logpdf(frame[list(networkx.topological_sort(model))])
    assert result.log_likelihoods(frame) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(InputError, match="both categories and numbers"):
        learn(reference.random_table(1, "bic-cg", 4, 100)).to_pgmpy()


def test_log_likelihoods_of_a_mixed_table_sum_to_its_fit(tmp_path):
    table = reference.random_table(3, "bic-cg", 6, 2000)
    path = saved(table, tmp_path)
    (tmp_path / "network.json").write_text(text := run(path, "--format", "json"))
    record, levels = json.loads(text), {name: len(set(column)) for name, column in table.items()}
    parameters = 0
    for name, fitted in record["parameters"].items():
        own = levels[name] - 1 if "levels" in fitted else len(fitted["cases"][0]["coefficients"]) + 2
        parameters += own * math.prod(levels[parent] for parent in fitted["given"])
    values = list(map(float, score(tmp_path / "network.json", path).split()))
    assert sum(values) - parameters * math.log(2000) / 2 == pytest.approx(record["score"])
    assert learn(table).log_likelihoods(table) == pytest.approx(values)


def test_rows_that_the_network_cannot_score(tmp_path):
    random = np.random.default_rng(0)
    path = saved(
        {"kind": ["a", "b"] * 50, "size": np.arange(100) % 2 * 9 + random.normal(size=100)}, tmp_path
    )
    network = tmp_path / "network.json"
    network.write_text(run(path, "--format", "json"))
    path.write_text("other,size,kind\n1,0.1,a\n2,0.1,c\n3,,b\n4,9,a\n")
    record = json.loads(score(network, path, "--format", "json"))
    assert (record["impossible"], record["incomplete"]) == ([1], [2])
    assert record["log_likelihoods"][3] < record["log_likelihoods"][0] - 20
    for text, message in (
        ("kind\na\n", "lacks the network's size"),
        ("kind,size\na,big\n", "size as a number"),
    ):
        path.write_text(text)
        assert message in score(network, path, status=2)
    path.write_text("kind,size\na,1\n")
    network.write_text(network.read_text().replace("intercept", "other"))
    assert "damaged" in score(network, path, status=2)
    network.write_text('{"parents": {}}')
    assert "not a network with parameters" in score(network, path, status=2)


@pytest.mark.parametrize("discrete", [True, False])
def test_resamples_tell_firm_arcs_from_doubtful_ones(discrete):
    a, b, noise, weak = np.random.default_rng(0).normal(size=(4, 1000))
    table = {"a": a, "b": b, "c": a + b + noise / 2, "weak": weak + (0.17 if discrete else 0.09) * a}
    table = {name: column > 0 if discrete else column for name, column in table.items()}
    result = learn(table, resamples=30)
    arcs = {(arc.parent, arc.child): arc for arc in result.arcs}
    assert (result.resamples, arcs["a", "c"].confidence, arcs["b", "c"].confidence) == (30, 1, 1)
    assert arcs["b", "c"].direction > 0.75
    (doubtful,) = [arc for pair, arc in arcs.items() if "weak" in pair]
    assert 0.1 < doubtful.confidence < 1
    assert result.to_networkx().edges["a", "c"]["confidence"] == 1
    assert "a -> c  (in 100% of 30 resamples)" in render(result, "text")


def test_resamples_end_at_the_time_limit_and_need_rows():
    result = learn(reference.random_table(0, "bic", 5, 200), resamples=10**6, time_limit=0.5)
    assert f"only {result.resamples} of 1000000 resamples" in result.notes[-1]
    statistics = Statistics(["a", "b"], [False, False])
    statistics.add(np.random.default_rng(0).normal(size=(9, 2)))
    with pytest.raises(InputError, match="needs rows"):
        learn(statistics, resamples=2)


def test_plain_words_and_tiers_on_the_command_line(tmp_path):
    a, b, c, d, e, lone = np.random.default_rng(2).normal(size=(6, 500))
    path = saved({"a": a, "b": b, "c": 2 * a - b + c, "x[0,1]": d, "e": d + e, "lone": lone}, tmp_path)
    text = run(path, "--tier", "a,e", "--tier", "x[0,1],c")
    for line in ("c depends on a and b.", "x[0,1]: e", "No link was found for lone."):
        assert line in text
