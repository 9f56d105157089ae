"""The engine and the model of a problem, whether its examples are rows or whole schedules."""

from typing import Any, cast

from stream_acq.model import Model
from stream_acq.problem import Problem
from stream_acq.sequential.engine import Engine
from stream_acq.sizes.completion import run_of


def engine_for(problem: Problem, **options: Any) -> Engine:
    if problem.schedule is None:
        return Engine(problem, **options)
    from stream_acq.schedules.engine import ScheduleEngine

    return cast(Engine, ScheduleEngine(problem, **options))


def model_of(engine: Engine) -> Model:
    """A model of schedules is rendered and stored like any other."""
    if engine.problem.schedule is None:
        return Model.of([run_of([engine])])
    return cast(Any, engine).model()
