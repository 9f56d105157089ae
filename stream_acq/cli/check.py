"""`stream-acq check`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_acq.cli import options, startup

if TYPE_CHECKING:
    from stream_acq.examples.value import Examples
    from stream_acq.model.checking import Checker

_RULES_SHOWN = 10


@click.command("check")
@options.model_argument
@options.file_argument
@options.file_options
@options.accepted_only_option
@click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option(
    "--show", type=click.IntRange(0), default=20, show_default=True, help="text: how many violations to list."
)
def command(
    model_file: Path,
    file: Path,
    label: str | None,
    header: bool,
    ignore: tuple[str, ...],
    accepted_only: bool,
    format: str,
    show: int,
) -> None:
    """Say which examples in FILE satisfy a model, and which rules the others break.

    MODEL.json comes from `learn --format json`. The exit status is 1 if any example breaks a rule.
    """
    startup.collect_less()
    from stream_acq.model import Model

    model = Model.load(model_file)
    checker = (model.accepted_only() if accepted_only else model).checker
    examples = options.open_file(file, model.problem, label, header, ignore, strict=False)
    lines: list[str] = []
    with options.progress_bar("Checking", examples.source.size) as report:
        batches = options.tracked(examples, report)
        if format == "json":
            violations = _write_json(checker, batches)
        else:
            lines, violations = _report(checker, batches, examples.labelled, show)
    click.echo("".join(f"{line}\n" for line in lines).encode(), nl=False)
    if violations:
        raise click.exceptions.Exit(1)


def _write_json(checker: Checker, batches: Iterator[Examples]) -> int:
    import msgspec

    from stream_acq.model.checking import Checked

    verdict = msgspec.defstruct("Verdict", ["satisfied", "violated", "score"], gc=False)
    opening, violations = b'{"examples":[', 0
    for rows, *_ in batches:
        for checked in Checked(checker, rows).pieces():
            verdicts = map(
                verdict, checked.satisfied.tolist(), checked.violated, checked.score.round(9).tolist()
            )
            click.echo(opening + msgspec.json.encode(list(verdicts))[1:-1], nl=False)
            opening, violations = b",", violations + int((~checked.satisfied).sum())
    click.echo(b'],"violations":%d}' % violations)
    return violations


def _report(
    checker: Checker, batches: Iterator[Examples], labelled: bool, show: int
) -> tuple[list[str], int]:
    import numpy as np

    from stream_acq.model.checking import Checked
    from stream_acq.model.description import counted

    lines: list[str] = []
    total = violations = refused = unexplained = 0
    counts = np.zeros(len(checker.compact_texts), np.int64)
    for rows, labels, *_ in batches:
        checked = Checked(checker, rows)
        failing = np.flatnonzero(~checked.satisfied)
        listed = failing[: max(0, show - violations)]
        details = Checked(checker, rows[listed])
        for row, rules, score in zip(listed, details.violated_compact, details.score, strict=True):
            lines.append(f"Example {total + row} (score {score:.1f}) breaks {counted(len(rules), 'rule')}:")
            lines += [f"  {rule}" for rule in rules[:_RULES_SHOWN]] + ["  ..."] * (len(rules) > _RULES_SHOWN)
        counts += checked.compact_counts()
        total, violations = total + len(rows), violations + len(failing)
        refused += int(labels[failing].sum())
        unexplained += int((checked.satisfied & ~labels).sum())
    if violations > show:
        lines += [
            "",
            f"{violations - show:,} more break a rule: see --show or --format json. Broken most often:",
        ]
        for place in np.argsort(-counts, kind="stable")[: min(_RULES_SHOWN, np.count_nonzero(counts))]:
            lines.append(f"{counts[place]:>10,}  {checker.compact_texts[place]}")
    lines += [""] * bool(lines) + [
        f"Satisfy the model: {total - violations:,} of {counted(total, 'example')}"
    ]
    if labelled:
        lines.append(f"Labelled a solution, yet break a rule: {refused:,}")
        lines.append(f"Labelled a non-solution, yet break none: {unexplained:,}")
    return lines, violations
