"""What a state folder learns, and under which epoch."""

import uuid
from typing import Any, Literal, Self

import msgspec

from stream_acq.problem import Problem, problem_to_dict
from stream_acq.service.entries import Position


class Inference(msgspec.Struct, kw_only=True, frozen=True):
    """How the problem was inferred from the topic."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    start: dict[int, int] | None = None  # the offsets that reading began at; None after a gap
    examples: int = 0  # that the problem rests on; with none, there is no problem yet
    # The latest excerpt: each partition's end then, its size, and whether it is the last.
    sampled: dict[int, int] = {}
    records: int = 0
    is_final: bool = False


class Manifest(msgspec.Struct, kw_only=True, frozen=True):
    """`standing` says whether Kafka knows this epoch, or whether it may replace another folder's."""

    id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    problem: dict[str, Any]
    shard: tuple[int, int] = (0, 1)
    standing: Literal["unpublished", "published", "replacing"] = "unpublished"
    examples_topic: str | None = None
    files: tuple[tuple[int, int], ...] = ()  # the size and checksum of the examples of each file learned
    unfinished: Position | None = None  # a file is being added after this
    inference: Inference | None = None
    covered: dict[int, int] = {}  # the violations and dead letters before these offsets have been published

    # The epoch's events follow from these and the journal.
    signature: str | None = None  # the engine's: the resolved bias and the rule's revision. Format 1 has none
    epoch: int = 0
    first_seq: int = 0
    origin: Position = Position()  # its examples come after this
    salvaged: int = 0  # and after so many from the snapshot of format 1
    carried: tuple[str, ...] = ()  # accepted from its start, since the examples behind them are gone

    # Before the journal loses examples, the constraints accepted by then are kept.
    accepted: tuple[str, ...] | None = None
    retained: int | None = None  # --retain-examples
    floor: int = 0  # an entry up to this one is damaged

    @classmethod
    def of(cls, problem: Problem | None, shard: tuple[int, int] = (0, 1)) -> Self:
        """With no problem, one is to be inferred."""
        if problem:
            return cls(problem=problem_to_dict(problem), shard=shard)
        return cls(problem={"variables": {"unknown": {"type": "bool"}}}, shard=shard, inference=Inference())

    @property
    def awaits_problem(self) -> bool:
        return self.inference is not None and not self.inference.examples

    @property
    def inference_after_gap(self) -> Inference | None:
        """The topic can no longer be read again from where reading began."""
        return self.inference and msgspec.structs.replace(self.inference, start=None)

    @property
    def first_example(self) -> int:
        """The journal's number for the epoch's example 0."""
        return self.origin.examples - self.salvaged

    @property
    def lacks_examples(self) -> bool:
        """Whether earlier epochs learned from examples that this one cannot."""
        return bool(self.origin.examples or self.carried)
