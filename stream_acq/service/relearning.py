"""Starting a new epoch on a state folder's journal."""

from pathlib import Path
from typing import Any

from bn_batch.common.errors import InputError
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.engine import Engine
from stream_acq.service.manifest import Manifest
from stream_acq.service.state import State

_WIDER_KINDS = {("bool", "int"), ("bool", "real"), ("int", "real")}


def relearn(folder: Path, problem: Problem | None, shard: tuple[int, int] | None = None) -> Engine | None:
    """Learn the journal again under this problem, or its own. If that fails, the folder keeps its old epoch.

    Where the journal has lost examples, the accepted constraints are carried over, under watch.
    The next `serve` publishes a `reset` and the new epoch's events, whichever folder wrote the topic before.
    Returns None if that `serve` has yet to infer the problem.
    """
    if not folder.exists():
        raise InputError(
            f"there is no folder {folder}: check --state. To take over from a folder that was lost, create "
            "an empty one there first"
        )
    new = Manifest.of(problem)
    with State(folder, new) as state:
        changes: dict[str, Any] = {
            "id": new.id,
            "standing": "replacing",
            "shard": shard or state.manifest.shard,
        }
        if problem:
            if state.journal.end.examples:
                _check_variables(state.problem, problem, folder)
            changes |= {"problem": new.problem, "inference": None}
        elif state.manifest.awaits_problem:
            state.amend(epoch=1, **changes)
            return None
        learning = state.caught_up(state.move_on(**changes))
        state.amend()
        state.save(state.freeze(learning))
        return learning.engine


def _check_variables(old: Problem, new: Problem, folder: Path) -> None:
    if len(old.variables) != len(new.variables):
        fault = "the number of variables differs"
    else:
        pairs = zip(old.variables, new.variables, strict=True)
        fault = next(
            (f"`{before.name}` differs" for before, after in pairs if not _widens(before, after)), ""
        )
    if fault:
        raise InputError(
            f"the examples in {folder} do not fit this problem: {fault}. A domain may grow, a list of "
            "values may grow at its end, a Boolean may become an integer or either a real, and `optional` "
            "or `inferred` may be added; for any other change, run `relearn` on an empty folder"
        )


def _widens(before: Variable, after: Variable) -> bool:
    return (
        (after.name, after.shape) == (before.name, before.shape)
        and (after.kind == before.kind or (before.kind, after.kind) in _WIDER_KINDS)
        and after.values[: len(before.values)] == before.values
        and (after.inferred or not before.inferred)
        and (after.inferred or after.optional or not before.optional)
        and after.low <= before.low
        and after.high >= before.high
    )
