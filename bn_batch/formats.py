"""A result as text, JSON, DOT, a bnlearn model string or BIF."""

import json
import math
import re
from typing import Any

from bn_batch.common.errors import InputError
from bn_batch.data import listed
from bn_batch.result import LearnedArc, Result

_CASES_SHOWN = 8
_LEVELS_SHOWN = 12


def render(result: Result, form: str) -> str:
    return {"text": _text, "json": _json, "dot": _dot, "bnlearn": _bnlearn, "bif": _bif}[form](result)


def headline(result: Result) -> str:
    proof = "proved optimal"
    if result.status != "optimal":
        proof = f"not proved optimal: no network scores above {result.bound:.6f} (gap {result.gap:.6g})"
        size = result.proved_parents
        proof += (
            f"\nNo network with at most {size} parent{'s' * (size != 1)} for each variable scores higher; "
            f"with {size + 1}, none gains more than {result.next_gap:.6g}"
        )
    rows = "" if result.rows is None else f", {result.rows:,} rows"
    return (
        f"Score {result.score:.6f} ({result.score_name}), {proof}\n"
        f"{len(result.parents)} variables, {len(result.arcs)} arcs{rows}; "
        f"{result.seconds:.2f} s by {result.method}"
    )


def _json(result: Result) -> str:
    return json.dumps(result.to_dict(parameters=result.data is not None), allow_nan=False)


def _text(result: Result) -> str:
    lines = [headline(result), *(f"Note: {note}" for note in result.notes)]
    lines += [
        "",
        'What depends on what ("goes with": the data leave the direction open; no arc need be a cause)',
        *_sentences(result),
    ]
    lines += ["", "Network (variable: parents)"]
    lines += [f"  {name}: {', '.join(parents) or '-'}" for name, parents in result.parents.items()]
    if result.arcs:
        lines += [
            "",
            "Arcs by strength, the score lost without each (-> direction decided by the data, -- open)",
        ]
    for arc in sorted(result.arcs, key=lambda arc: -(math.inf if arc.strength is None else arc.strength)):
        strength = "unknown" if arc.strength is None else f"{arc.strength:.2f}"
        lines.append(f"  {strength:>12}  {_arc_text(arc, result.resamples)}")
    if result.other_arcs:
        lines += ["", "Not in this network, but in most resamples"]
        lines += [f"  {_arc_text(arc, result.resamples)}" for arc in result.other_arcs]
    if result.data is not None:
        lines += ["", "Parameters"]
        for name, fitted in result.parameters().items():
            lines += _parameter_lines(name, fitted)
    return printable("\n".join(lines))


def printable(text: str) -> str:
    """Names come from the data, and must not steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _sentences(result: Result) -> list[str]:
    """The strongest first. Where the direction is open, neither is said to depend on the other."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for arc in sorted(result.arcs, key=lambda arc: -(arc.strength or 0)):
        subject, other = (arc.child, arc.parent) if arc.decided else (arc.parent, arc.child)
        groups.setdefault((subject, arc.decided), []).append(other)
    lines = [
        f"  {name} depends on {_and(others)}." if decided else f"  {name} goes with {_and(others)}."
        for (name, decided), others in groups.items()
    ]
    linked = {name for arc in result.arcs for name in (arc.parent, arc.child)}
    if alone := [name for name in result.parents if name not in linked]:
        lines.append(f"  No link was found for {listed(alone)}.")
    return lines


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _arc_text(arc: LearnedArc, resamples: int) -> str:
    text = f"{arc.parent} {'->' if arc.decided else '--'} {arc.child}"
    return text if arc.confidence is None else f"{text}  (in {arc.confidence:.0%} of {resamples} resamples)"


def _parameter_lines(name: str, fitted: dict[str, Any]) -> list[str]:
    lines = []
    for case in fitted["cases"][:_CASES_SHOWN]:
        when = ", ".join(
            f"{parent}={level}" for parent, level in zip(fitted["given"], case["when"], strict=True)
        )
        subject = f"{name} | {when}" if when else name
        if fitted["type"] == "discrete":
            shares = (
                case["seen"].items()
                if "seen" in case
                else zip(fitted["levels"], case["probabilities"], strict=True)
            )
            lines.append(
                f"  {subject}: " + listed([f"{level} {share:.3f}" for level, share in shares], _LEVELS_SHOWN)
            )
        else:
            terms = "".join(
                f" {'-' if weight < 0 else '+'} {abs(weight):.4g}*{parent}"
                for parent, weight in case["coefficients"].items()
            )
            lines.append(f"  {subject}: {case['intercept']:.4g}{terms}, sd {case['standard_deviation']:.4g}")
    if (hidden := len(fitted["cases"]) - _CASES_SHOWN) > 0:
        lines.append(f"  {name}: {hidden} more cases in --format json")
    return lines


def _dot(result: Result) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = ["digraph network {", "  // Dashed: an equivalent network has the arc the other way round."]
    lines += [f"  {quoted(name)};" for name in result.parents]
    for arc in result.arcs:
        label = "" if arc.strength is None else f"{arc.strength:.1f}"
        style = "solid" if arc.decided else "dashed"
        lines.append(f'  {quoted(arc.parent)} -> {quoted(arc.child)} [label="{label}", style={style}];')
    return "\n".join([*lines, "}"])


def _safe_names(texts: list[str], unsafe: str) -> dict[str, str]:
    """For formats with no escapes: `_` replaces what they cannot hold, and different texts stay different."""
    names, taken = {}, set(texts)
    for text in texts:
        name = re.sub(unsafe, "_", text) or "_"
        while name != text and name in taken:
            name += "_"
        names[text] = name
        taken.add(name)
    return names


def _bnlearn(result: Result) -> str:
    safe = _safe_names(list(result.parents), r"[\[\]|:\x00-\x1f]")
    return "".join(
        f"[{safe[name]}{'|' * bool(parents)}{':'.join(safe[parent] for parent in parents)}]"
        for name, parents in result.parents.items()
    )


def _bif(result: Result) -> str:
    """A configuration of the parents that never occurs gets the uniform distribution."""
    if result.data is None:
        raise InputError("BIF holds fitted parameters, and local scores have no data; choose another format")
    if not result.data.discrete.all():
        raise InputError(f"BIF holds only discrete networks, not {result.data.named(~result.data.discrete)}")
    fitted = result.network.parameters
    safe = _safe_names(list(fitted), r"[^\w.-]")
    levels = {name: _safe_names(entry["levels"], r"[^\w.<>=+-]") for name, entry in fitted.items()}
    lines = ["network learned {", "}"]
    for name, states in levels.items():
        lines += [
            f"variable {safe[name]} {{",
            f"  type discrete [ {len(states)} ] {{ {', '.join(states.values())} }};",
            "}",
        ]
    for name, entry in fitted.items():
        given = entry["given"]
        condition = " | " + ", ".join(safe[parent] for parent in given) if given else ""
        lines.append(f"probability ( {safe[name]}{condition} ) {{")
        for when, shares in result.network.table(name).items():
            states = {parent: levels[parent][level] for parent, level in zip(given, when, strict=True)}
            head = f"({', '.join(states.values())})" if given else "table"
            lines.append(f"  {head} {', '.join(map(repr, shares))};")
        lines.append("}")
    return "\n".join(lines)
