"""The learned model, and its stored form."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from bn_batch.errors import InputError
from stream_acq.problem import Problem
from stream_acq.sequential.findings import Constraint, Findings

FORMATS = ("text", "json", "cpmpy", "minizinc", "dimacs")
FORMAT_VERSION = 1


class Model:
    def __init__(self, problem: Problem, findings: Findings) -> None:
        self.problem = problem
        self.findings = findings

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        from stream_acq.problem import problem_from_dict

        try:
            stored = msgspec.json.decode(Path(path).read_bytes())
            return cls(problem_from_dict(stored["problem"]), msgspec.convert(stored, Findings))
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(f"{path}: {error}") from None

    @property
    def constraints(self) -> list[Constraint]:
        return self.findings.constraints

    @cached_property
    def compact(self) -> list[str]:
        return [constraint.constraint for constraint in self.constraints]

    def accepted_only(self) -> "Model":
        accepted = [constraint for constraint in self.constraints if constraint.status == "accepted"]
        return Model(self.problem, msgspec.structs.replace(self.findings, constraints=accepted))

    def to_dict(self, compact: bool = True) -> dict[str, Any]:
        from stream_acq.problem import problem_to_dict

        stored = {"version": FORMAT_VERSION, "problem": problem_to_dict(self.problem)}
        return stored | msgspec.to_builtins(self.findings) | ({"compact": self.compact} if compact else {})

    def render(self, format: str = "text", accepted_only: bool = False) -> str:
        model = self.accepted_only() if accepted_only else self
        if format == "json":
            return msgspec.json.encode(model.to_dict()).decode() + "\n"
        return "".join(f"{line}\n" for line in model.compact)
