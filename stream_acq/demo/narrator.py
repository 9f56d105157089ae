"""How the demo speaks, and at what pace."""

import textwrap
import time
from collections.abc import Iterable

import click

_WIDTH = 100
_COLOURS = {"accept": "green", "retract": "yellow", "suspect": "magenta", "breaks": "red"}


class Narrator:
    """Pauses are for the reader, so they are made only if `paced`."""

    def __init__(self, paced: bool) -> None:
        self._paced = paced

    def chapter(self, title: str, introduction: str) -> None:
        self.pause(1.5)
        click.secho(f"\n{title}", bold=True, fg="cyan")
        click.echo(textwrap.fill(introduction, _WIDTH) + "\n")
        self.pause(2)

    def say(self, text: str) -> None:
        click.echo("\n" + textwrap.fill(text, _WIDTH))

    def show(self, lines: Iterable[str]) -> None:
        for line in lines:
            click.secho(f"  {line}", bold=True)

    def decision(self, example: int, kind: str, text: str, remark: str = "") -> None:
        said = f"  #{example:<5} {click.style(f'{kind:<8}', fg=_COLOURS[kind])}{text}"
        click.echo(f"{said}  {click.style(remark, dim=True)}" if remark else said)
        self.pause(0.15)

    def aside(self, text: str) -> None:
        click.secho(f"  {text}", dim=True)

    def pause(self, seconds: float) -> None:
        if self._paced:
            time.sleep(seconds)
