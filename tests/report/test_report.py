import os
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from stream_acq.examples.value import Examples
from stream_acq.generators import benchmark
from stream_acq.problem import Problem, Rule, Variable
from stream_acq.report import history
from stream_acq.report.history import replay
from stream_acq.report.page import build_report
from stream_acq.service.entries import Entry
from stream_acq.service.loop import Loop, learn_batches
from stream_acq.service.networks import NetworkOptions, run_network
from stream_acq.service.state import State
from tests.service.harness import run
from tests.tools import succeed, tool

HOSTILE = "<img src=x onerror=a()>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def learn(folder, problem, rows, labels, size=500):
    """Returns the events."""
    events, starts = [], range(0, len(labels), size)
    batches = ((rows[start : start + size], labels[start : start + size]) for start in starts)
    learn_batches(problem, batches, state=folder, on_events=events.extend)
    return events


def page_of(*folders, seconds=600):
    return build_report(folders, seconds, lambda share: None)


def history_of(folder):
    with State(folder) as state:
        return replay(state, state.journal.end.examples, 600, lambda share: None)


def in_chromium(html, folder):
    """The page as the browser understood it. It reaches no host, and logs no error."""
    (folder / "page.html").write_text(html, "utf-8")
    flags = (
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    )
    flags += " --disable-sync --enable-logging=stderr --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    closed = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    done = succeed(
        tool("chromium"), *flags.split(), *closed, (folder / "page.html").as_uri(), encoding="utf-8"
    )
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    return Page(done.stdout)


@pytest.fixture(scope="module")
def changed_ward():
    ward = benchmark("roster")
    parts = ward.examples(3000), ward.without("two-nights-at-most").examples(1500, seed=1, flip=0.01)
    return ward.problem, *map(np.concatenate, zip(*parts, strict=True))


def test_paths_meet_their_thresholds_at_the_events_whatever_the_batching(tmp_path, changed_ward):
    events = learn(tmp_path / "a", *changed_ward)
    learn(tmp_path / "b", *changed_ward, size=7)
    history = history_of(tmp_path / "a")
    assert history.traces == history_of(tmp_path / "b").traces
    assert {trace.fate for trace in history.traces} == {"accepted", "rejected", "retracted", "undecided"}
    for trace in history.traces:
        own = [
            (e.example + 1, -1 if e.type == "reject" else 1)
            for e in events
            if e.constraint == trace.constraint
        ]
        assert set(own) <= set(trace.points)
        assert bool(own) == (trace.fate != "undecided")
        assert trace.fate in ("retracted", "undecided") or trace.points[-1] == own[-1]
    assert [e.example for e in history.retractions] == [e.example for e in events if e.type == "retract"]
    assert history.progress[-1][1].rejected == sum(event.type == "reject" for event in events)


def test_one_pass_draws_the_paths_that_two_would(tmp_path, monkeypatch):
    net, tax = np.random.default_rng(0).integers(1000, size=(2, 3000))
    problem = Problem("sales", tuple(Variable(name, "int", 0, 9999) for name in ("net", "tax", "total")))
    rows, engines = np.column_stack([net, tax, net + 3 * tax]).astype(problem.dtype), []
    learn(tmp_path, problem, rows, np.ones(len(rows), bool))
    monkeypatch.setattr(history, "_new_engine", lambda state: engines.append(1) or state.new_engine())
    once = history_of(tmp_path).traces
    assert any("3 * tax" in trace.constraint for trace in once) and len(engines) == 1
    monkeypatch.setattr(history, "_MOST_FOLLOWED", 0)
    assert history_of(tmp_path).traces == once and len(engines) == 3


def test_a_small_model_loads_in_chromium(tmp_path, changed_ward):
    learn(tmp_path / "state", *changed_ward)
    network, _ = run_network(tmp_path / "state", NetworkOptions(examples=600))
    run("report", "--state", tmp_path / "state", "--output", tmp_path / "r.html")
    page = in_chromium((tmp_path / "r.html").read_text("utf-8"), tmp_path)
    assert page.tags.count("svg") == 3
    assert sum(value.startswith("arc") for key, value in page.attributes if key == "class") == len(
        network.arcs
    )
    for words in ('count(shift[:,i], "night") == 1', "6 retractions", "It breaks", "Proved optimal"):
        assert words in page.text
    assert all(value.startswith("#") for key, value in page.attributes if key in ("href", "src"))


def test_a_large_model_loads_in_chromium_and_stays_small(tmp_path):
    latin = benchmark("latin", size=20)
    learn(tmp_path / "state", latin.problem, *latin.examples(3000, flip=0.02))
    html = page_of(tmp_path / "state")
    page = in_chromium(html, tmp_path)
    assert "239,400" in page.text and "alldifferent(" in page.text and page.tags.count("svg") == 2
    assert len(html) < 500_000


def test_the_page_forbids_scripts_and_the_browser_check_notices(tmp_path, changed_ward):
    learn(tmp_path / "state", *changed_ward)
    with pytest.raises(AssertionError, match="CONSOLE"):
        in_chromium(page_of(tmp_path / "state").replace("<body>", "<body><script>1</script>"), tmp_path)


def test_names_stay_text(tmp_path):
    values = ("</style><script>a()</script>", '"><b>&amp;')
    variables = tuple(Variable(name, "category", values=values) for name in (HOSTILE, "</title>夜勤"))
    problem = Problem("ward", (*variables, Variable("n", "int", 0, 10_000)))
    rows = np.random.default_rng(0).integers(0, (2, 2, 10_000), (2000, 3)).astype(problem.dtype)
    learn(tmp_path / "state", problem, rows, rows[:, 0] == rows[:, 1])
    run_network(tmp_path / "state")
    page = in_chromium(page_of(tmp_path / "state"), tmp_path)
    assert HOSTILE in page.text and values[0] in page.text and "</title>夜勤" in page.text
    assert page.tags.count("svg") == 3 and {"img", "script"}.isdisjoint(page.tags)


@pytest.mark.parametrize("rule", ["auto", "counts", "wald", "bayes"])
@pytest.mark.parametrize("examples", [0, 1, 300])
def test_every_rule_and_the_shortest_journals(tmp_path, rule, examples):
    latin = benchmark("latin", size=4)
    learn(tmp_path, replace(latin.problem, test=Rule(rule)), *latin.examples(examples))
    page = Page(page_of(tmp_path))
    assert f"learned from {examples} example" in page.text
    assert not any(re.search(r"\b(nan|inf)\b", value) for _, value in page.attributes)


def test_a_partial_replay_says_so(tmp_path, changed_ward):
    learn(tmp_path, *changed_ward)
    assert "replay of the journal" not in page_of(tmp_path)
    assert "cover the first 1 of 4,500 examples" in page_of(tmp_path, seconds=1e-9)
    with State.for_learning(tmp_path, changed_ward[0]) as state:
        assert state.journal.drop_some(state.journal.before_latest(1000).entry)
    page = Page(page_of(tmp_path))
    assert "removed the first 3,500 examples" in page.text and "After 1,000 examples" in page.text
    assert "cover the first" not in page.text


def test_shards_give_one_model(tmp_path):
    latin = benchmark("latin", size=5)
    for shard in range(2):
        with State.for_learning(tmp_path / str(shard), latin.problem, (shard, 2)) as state:
            Loop(state.caught_up(), state).run([Entry(Examples(*latin.examples(2000)))], lambda step: None)
    text = Page(page_of(tmp_path / "1", tmp_path / "0")).text
    assert "Compact model (10 constraints)" in text and "shard 1/2" in text


def test_mistakes_lose_nothing(tmp_path):
    output = tmp_path / "r.html"
    output.write_text("earlier")
    assert "not a state folder" in run("report", "--state", tmp_path, "--output", output, status=2).stderr
    assert output.read_text() == "earlier"
    journal = tmp_path / "journal.sqlite"
    assert "part of the state" in run("report", "--state", tmp_path, "--output", journal, status=2).stderr


def test_the_page_names_no_value_beyond_its_rules_and_no_labels_where_there_are_none(tmp_path):
    mails = tuple(f"user{n}@example.org" for n in range(5))
    variables = [
        Variable("mail", "category", values=mails),
        Variable("n", "int", 0, 3),
        Variable("x", "int", 0, 100),
    ]
    rows = np.random.default_rng(0).integers(0, (5, 4, 100), (3000, 3))
    rows = rows[(rows[:, 0] != 2) | (rows[:, 1] != 0)].astype(np.int8)
    problem = Problem("users", tuple(variables), ({"family": "implication", "variables": ["mail", "n"]},))
    learn(tmp_path, problem, rows, np.ones(len(rows), bool))
    text = Page(page_of(tmp_path)).text
    assert set(re.findall(r"user\d", text)) == {"user2"} and 'mail != "..."' in text
    assert "noise" not in text and "uspect" not in text


def test_exceptions_and_near_rules_have_a_table(tmp_path):
    problem = Problem(
        "pairs", tuple(Variable(name, "int", 0, 999) for name in "abcd"), ({"family": "compare"},)
    )
    rows = np.sort(np.random.default_rng(0).integers(0, 1000, (6000, 2, 2))).reshape(-1, 4).astype(np.int16)
    rows[500::1000, :2], rows[20::25, 2:] = (9, 1), rows[20::25, :1:-1].copy()
    learn(tmp_path, problem, rows, np.ones(len(rows), bool))
    text = Page(page_of(tmp_path)).text
    assert re.search(r"a <=? b\d+ in [\d,]+[\d.]+%accepted", text) and re.search(
        r"c <=? d\d+ in [\d,]+near", text
    )
    assert "flag rate" in text
