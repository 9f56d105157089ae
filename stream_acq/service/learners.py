"""The engine and the model of a problem, whether its examples are rows or whole schedules."""

from typing import Any, cast

from stream_acq.model import Model
from stream_acq.problem import Problem
from stream_acq.sequential.engine import Engine
from stream_acq.sizes.completion import one_size


def engine_for(problem: Problem, **options: Any) -> Engine:
    if problem.schedule is None:
        return Engine(problem, **options)
    from stream_acq.schedules.engine import ScheduleEngine

    return cast(Engine, ScheduleEngine(problem, **options))


def model_of(engine: Engine) -> Model:
    """A model of schedules is rendered and stored like any other."""
    if engine.problem.schedule is None:
        return Model.of([one_size([engine])])
    return cast(Any, engine).model()
