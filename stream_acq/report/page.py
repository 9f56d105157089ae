"""The report's sections, in order."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, tostring

import msgspec

from stream_acq.expression import Parser
from stream_acq.expression.printing import printable
from stream_acq.model import Model
from stream_acq.model.description import counted, share
from stream_acq.model.summary import shortened
from stream_acq.report.charts import paths_chart, progress_chart
from stream_acq.report.drawing import draw_network
from stream_acq.report.grid import schedule_sections
from stream_acq.report.history import History, replay
from stream_acq.report.markup import Content, note, table, tag
from stream_acq.schedules.engine import ScheduleEngine
from stream_acq.sequential.findings import Constraint, Findings, NearRule
from stream_acq.service.merging import read_model
from stream_acq.service.messages import NetworkRecord
from stream_acq.service.networks import read_network
from stream_acq.service.state import State, read_engine, read_problem

_MOST_LINES, _MOST_ROWS, _MOST_ARCS, _MOST_NAMED = 2000, 30, 120, 3
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def build_report(folders: Sequence[Path], seconds: float, report: Callable[[float], None]) -> str:
    """The model is that of all the shards, and the history that of the first. Safe while `serve` runs."""
    if (problem := read_problem(folders[0])) and problem.schedule is not None:
        engine = cast(ScheduleEngine, read_engine(folders[0]))
        return _page(
            problem.name, _tiles(engine.findings(), None), schedule_sections(engine.model(), engine.latest)
        )
    whole = read_model(folders)
    findings = whole.findings
    # These two have places of their own on the page.
    model = Model(whole.problem, msgspec.structs.replace(findings, suspects=[], noise=None))
    discreet = _discretion(findings)
    network = next(filter(None, map(read_network, folders)), None)
    with State(folders[0]) as state:
        state.resume() or state.move_on()  # the epoch that the model is of
        history = replay(state, findings.examples, seconds, report)
        sections = {
            "Model": [*_model(model)],
            "Exceptions": [*_exceptions(model)],
            "Paths": [*_scope(history, findings, state.manifest.shard), *_paths(history, discreet)],
            "Progress": [*_progress(history)],
            "Retractions": [*_retractions(history, model, discreet)],
        }
        # With no non-solution there are no labels to be wrong.
        if findings.non_solutions:
            sections["Suspect labels"] = [*_suspects(findings, model, state, discreet)]
    sections["Network"] = [*_network(network)]
    return _page(model.problem.name, _tiles(findings, network), sections)


def _discretion(findings: Findings) -> Callable[[str], str]:
    """A function that hides the quoted values which no rule of the model names: they may be personal."""
    rules = [*(c.constraint for c in findings.constraints), *(rule.constraint for rule in findings.near)]
    named = {value for rule in rules for value in _QUOTED.findall(rule)}
    return lambda text: printable(_QUOTED.sub(lambda found: found[0] if found[0] in named else '"..."', text))


def _page(name: str, tiles: Element, sections: dict[str, list[Element]]) -> str:
    anchors = {title: title.lower().replace(" ", "-") for title in sections}
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name}: stream-acq report"),
        tag("style", files("stream_acq.report").joinpath("style.css").read_text("utf-8")),
    )
    body = tag(
        "body",
        tag("h1", name),
        note(f"stream-acq report, {_moment(datetime.now(UTC))}"),
        tag("nav", *(tag("a", title, href=f"#{anchor}") for title, anchor in anchors.items())),
        tiles,
        *(tag("section", tag("h2", title), *sections[title], id=anchors[title]) for title in sections),
    )
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', 'html')}\n"


def _tiles(findings: Findings, network: NetworkRecord | None) -> Element:
    accepted = sum(constraint.status == "accepted" for constraint in findings.constraints)
    figures = {
        "examples": f"{findings.examples:,}",
        "candidates": f"{findings.candidates:,}",
        "accepted": f"{accepted:,}",
        "provisional": f"{len(findings.constraints) - accepted:,}",
    }
    if findings.flag_rate is not None:
        figures["flag rate"] = f"{findings.flag_rate:.2%}"
    if findings.noise is not None and findings.non_solutions:
        figures["label noise"] = f"{findings.noise:.2%}"
    if network:
        figures["network"] = "proved" if network.status == "optimal" else "not proved"
    tiles = (tag("div", tag("b", figure), meaning) for meaning, figure in figures.items())
    return tag("div", *tiles, class_="tiles")


def _model(model: Model) -> Iterator[Element]:
    lines = model.text(with_values=False).splitlines()
    yield tag("pre", "\n".join(lines[:_MOST_LINES]).rstrip())
    if len(lines) > _MOST_LINES:
        yield note(f"{counted(len(lines) - _MOST_LINES, 'more line')}: see ", tag("code", "stream-acq model"))


def _exceptions(model: Model) -> Iterator[Element]:
    enforced = sorted((c for c in model.constraints if c.exceptions), key=lambda c: -c.exceptions)
    # Of the constraints that follow from one another, the compact model's are enough.
    stated = {model.constraints[place].constraint for _, sources in model.kept for place in sources}
    entries = [
        (c, share(c.at_most) if c.at_most else "", c.status) for c in enforced if c.constraint in stated
    ]
    listed: list[tuple[Constraint | NearRule, str, str]] = [*entries[:_MOST_ROWS]]
    listed += [(rule, "", "near") for rule in model.findings.near[:_MOST_ROWS]]
    if not listed:
        yield note("None." if model.findings.rule == "auto" else "Only the rule auto counts them.")
        return
    yield note(
        f"{counted(len(entries), 'enforced rule')} with exceptions, and "
        f"{counted(len(model.findings.near), 'near rule')}. A near rule mostly holds, and is not enforced."
    )
    parser = Parser(model.problem)
    texts = shortened([parser.parse(rule.constraint) for rule, _, _ in listed], model.problem)
    rows: list[list[Content]] = [
        [tag("code", printable(text)), f"{rule.exceptions:,} in {rule.trials:,}", bound, status]
        for text, (rule, bound, status) in zip(texts, listed, strict=True)
    ]
    yield table(("Rule", "Exceptions", "At most", "Status"), rows)


def _scope(history: History, findings: Findings, shard: tuple[int, int]) -> Iterator[Element]:
    limits = []
    if shard[1] > 1:
        limits.append(f"They are of shard {shard[0]}/{shard[1]}.")
    if history.dropped:
        limits.append(
            f"Retention has removed the first {history.dropped:,} examples, so they show how a new learner "
            "fares on the rest, counting from there."
        )
    if history.dropped + history.examples < findings.examples:
        limits.append(
            f"They cover the first {history.examples:,} of {findings.examples - history.dropped:,} examples: "
            "a longer --replay-seconds covers more."
        )
    if limits:
        said = " ".join(["Paths, progress and retractions come from a replay of the journal.", *limits])
        yield tag("p", said, class_="caveat")


def _paths(history: History, discreet: Callable[[str], str]) -> Iterator[Element]:
    if not history.traces:
        yield note("No candidate has a path to show yet.")
        return
    yield note(
        f"{counted(len(history.traces), 'candidate')}, sampled by how they ended. A path shows how near its "
        "candidate is to the nearer threshold. Point at one to read its constraint."
    )
    if (first := min(trace.points[0][0] for trace in history.traces)) > history.progress[0][0]:
        yield note(f"Paths start at example {first:,}: until then this large bias was screened as a whole.")
    traces = [replace(trace, constraint=discreet(trace.constraint)) for trace in history.traces]
    yield paths_chart(replace(history, traces=traces))


def _progress(history: History) -> Iterator[Element]:
    if not history.progress:
        yield note("There are no examples yet.")
        return
    examples, now = history.progress[-1]
    yield note(
        f"After {counted(examples, 'example')}: {now.open:,} open, {now.accepted:,} accepted and "
        f"{now.rejected:,} rejected. Provisional ones are counted at checkpoints only."
    )
    yield progress_chart(history)


def _retractions(history: History, model: Model, discreet: Callable[[str], str]) -> Iterator[Element]:
    count, latest = len(history.retractions), history.retractions[-_MOST_ROWS:]
    if not count:
        yield note(f"None in {counted(history.examples, 'example')}.")
        return
    yield note(f"{_latest(count, 'retraction')} A rule may have changed, or was accepted in error.")
    parser, learned = Parser(model.problem), {c.constraint: c.status for c in model.constraints}
    texts = shortened([parser.parse(event["constraint"]) for event in latest], model.problem)
    rows: list[list[Content]] = [
        [
            f"{event.example:,}",
            tag("code", discreet(text)),
            learned.get(event["constraint"], "not in the model"),
        ]
        for event, text in zip(latest, texts, strict=True)
    ]
    yield table(("Example", "Constraint", "Now"), rows)


def _suspects(
    findings: Findings, model: Model, state: State, discreet: Callable[[str], str]
) -> Iterator[Element]:
    if not findings.suspects:
        yield note("None." if findings.rule == "auto" else "Only the rule auto looks for them.")
        return
    yield note(
        f"{_latest(len(findings.suspects), 'recent example')} Each has a label that the model contradicts. "
        "Examples count from 0, in order of arrival."
    )
    rows: list[list[Content]] = [
        [f"{suspect.example:,}", "solution", _broken(suspect.example, model, state, discreet)]
        if suspect.solution
        else [f"{suspect.example:,}", "non-solution", "nothing"]
        for suspect in findings.suspects[-_MOST_ROWS:]
    ]
    yield table(("Example", "Labelled", "It breaks"), rows)


def _broken(example: int, model: Model, state: State, discreet: Callable[[str], str]) -> Content:
    place = state.manifest.first_example + example
    start = state.journal.before_latest(state.journal.end.examples - place)
    if start.examples > place:
        return "(no longer in the journal)"
    row = next(state.entries(start)).examples.rows[place - start.examples][None]
    (broken,) = model.checker.checked(row).violated_compact
    lines = [tag("div", tag("code", discreet(text))) for text in broken[:_MOST_NAMED]]
    return tag("div", *lines, f"and {len(broken) - _MOST_NAMED:,} more" * (len(broken) > _MOST_NAMED))


def _network(network: NetworkRecord | None) -> Iterator[Element]:
    if network is None:
        yield note("None yet. ", tag("code", "stream-acq network --state DIR"), " learns one.")
        return
    proof = "Proved optimal" if network.status == "optimal" else f"Not proved: the gap is {network.gap:,.1f}"
    yield tag(
        "p",
        f"{proof}. Score {network.score:,.1f} ({network.score_name}), {counted(len(network.arcs), 'arc')}, "
        f"from {counted(network.rows, 'row')}, {_moment(datetime.fromtimestamp(network.finished, UTC))}.",
    )
    yield from map(note, network.notes)
    arcs = sorted(network.arcs, key=lambda arc: -(arc.strength or 0))[:_MOST_ARCS]
    if not arcs:
        return
    legend = "Thicker arcs add more to the score. The data does not settle a dashed arc's direction."
    if len(arcs) < len(network.arcs):
        legend += f" The {len(arcs)} strongest are drawn."
    if alone := len(network.parents) - len({name for arc in arcs for name in (arc.parent, arc.child)}):
        legend += f" Left out, having no arc here: {counted(alone, 'variable')}."
    yield note(legend)
    yield draw_network(arcs)


def _latest(count: int, noun: str) -> str:
    return f"{counted(count, noun)}{f'; these are the latest {_MOST_ROWS}' * (count > _MOST_ROWS)}."


def _moment(when: datetime) -> str:
    return when.strftime("%Y-%m-%d %H:%M UTC")
