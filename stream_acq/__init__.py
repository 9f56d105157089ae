"""Learn the constraints behind a stream of solutions and non-solutions."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `stream-acq --help` stays quick.
_HOMES = {
    "InputError": "bn_batch.common.errors",
    "Learner": "stream_acq.learner",
    "Model": "stream_acq.model",
    "Problem": "stream_acq.problem",
    "Producer": "stream_acq.service.producer",
    "ScheduleModel": "stream_acq.schedules.model",
    "Variable": "stream_acq.problem",
    "infer_problem": "stream_acq.examples.tables",
    "learn_schedules": "stream_acq.schedules.engine",
    "load_problem": "stream_acq.problem",
    "register_family": "stream_acq.bias.families",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stream_acq' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
