"""Starting a new epoch on a state folder's journal."""

from pathlib import Path

from bn_batch.common.errors import InputError
from stream_acq.problem import Problem, Variable, problem_to_dict
from stream_acq.sequential.engine import Engine
from stream_acq.service.state import Learning, Manifest, State

_WIDER_KINDS = {("bool", "int"), ("bool", "real"), ("int", "real")}


def relearn(folder: Path, problem: Problem, shard: tuple[int, int] | None = None) -> Engine:
    """Learn the journal again under this problem. If that fails, the folder keeps its old epoch.

    The next `serve` publishes a `reset` and the new epoch's events, whichever folder wrote the topic before.
    """
    if not folder.exists():
        raise InputError(
            f"there is no folder {folder}: check --state. To take over from a folder that was lost, create "
            "an empty one there first"
        )
    with State(folder, Manifest(problem=problem_to_dict(problem))) as state:
        old = state.manifest
        _check_variables(state.problem, problem, folder)
        manifest = Manifest(
            problem=problem_to_dict(problem),
            shard=shard or old.shard,
            epoch=old.epoch + 1,
            origin=state.journal.start(),
            standing="replacing",
            examples_topic=old.examples_topic,
            files=old.files,
        )
        learning = Learning(Engine(problem, shard=manifest.shard, epoch=manifest.epoch), manifest.origin)
        for batch in state.journal.read(manifest.origin, problem.dtype, len(problem.cells)):
            learning.advance(batch)
        state.adopt(manifest)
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
            "values may grow at its end, and a Boolean may become an integer or either a real; for any "
            "other change, run `relearn` on an empty folder"
        )


def _widens(before: Variable, after: Variable) -> bool:
    return (
        (after.name, after.shape) == (before.name, before.shape)
        and (after.kind == before.kind or (before.kind, after.kind) in _WIDER_KINDS)
        and after.values[: len(before.values)] == before.values
        and after.low <= before.low
        and after.high >= before.high
    )
