"""What the engine asks of a rule."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_acq.bias.catalogue import Wording
from stream_acq.records import Nominee
from stream_acq.sequential.events import NO_EVENTS
from stream_acq.sequential.findings import NearRule, Suspect
from stream_acq.sequential.screen import Screen, Sieve
from stream_acq.sequential.stepping import NEVER, Lines
from stream_acq.sequential.stored import Block, Stored

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Progress:
    """How many of a shard's candidates are in each state, and the rule's latest estimates."""

    open: int = 0
    accepted: int = 0
    provisional: int = 0
    rejected: int = 0
    noise: float | None = None
    unexplained: int | None = None
    repeats: int = 0
    flag_rate: float | None = None


@dataclass
class Verdict:
    """Learned rules as parallel arrays; `a` and `r` are out of `non_solutions` and `solutions`."""

    wordings: list[Wording]
    accepted_at: np.ndarray  # -1 if provisional
    a: np.ndarray
    r: np.ndarray
    non_solutions: np.ndarray | int
    solutions: np.ndarray | int
    evidence: np.ndarray
    chance: np.ndarray | float = 0.0  # how often a non-solution would violate it, if none has been seen
    more: Sequence[Sequence[Any]] = ()  # the fields of a Constraint from `at_most` on, a list for each
    near: list[NearRule] = field(default_factory=list)
    noise: float | None = None
    unexplained: int | None = None
    flag_rate: float | None = None
    suspects: list[Suspect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class SequentialRule(ABC):
    revision = 1  # raised whenever the same examples would give other events
    lines = Lines()
    stored_at_once = 100_000  # a larger bias is held back and screened, if its rejections are summarised
    most_stored = 30_000_000
    earliest_accept = NEVER  # no candidate with fewer violations by non-solutions is accepted

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.solutions = self.non_solutions = 0  # those that count as evidence
        self.carried = np.empty(0, np.int64)  # candidates that were accepted from the start
        self.breaches: list[np.ndarray] = []  # rows of (example, index): solutions that broke added rules

    @abstractmethod
    def carry(self, indices: np.ndarray, added: Mapping[int, Nominee]) -> np.ndarray:
        """Accept these candidates and these added rules from the start. Returns the events."""

    @abstractmethod
    def blank_tally(self, candidates: int) -> np.ndarray: ...

    @abstractmethod
    def admit(self, rows: np.ndarray, labels: np.ndarray, first_example: int) -> Block:
        """Take the rows up to the next checkpoint, at least one."""

    def room(self, examples: int) -> int:
        """The longer a bias has been held back, the more survivors are worth storing."""
        return min(1000 * examples, self.most_stored)

    def calm(self, stored: Stored, block: Block) -> int:
        """How many solutions, from the start of the block on, cannot cause an event before a checkpoint.

        Negative if a non-solution can cause one.
        """
        return -1

    def checkpoint_due(self, paused: bool) -> bool:
        return False

    def checkpoint(self, stored: Stored | None, example: int, paused: bool) -> np.ndarray:
        """Settle the thresholds for the examples to come. Returns the events that this causes."""
        return NO_EVENTS

    @abstractmethod
    def follow_up(self, stored: Stored | None, block: Block, found: list[np.ndarray]) -> None:
        """Hear of the events `found` in a block, and add any that the kernel leaves to the rule."""

    def note_missing(self, stored: Stored, block: Block) -> None:  # noqa: B027
        """Hear of every block that the candidates are advanced by, if trials have to be counted."""

    def widen(self) -> None:  # noqa: B027
        """From now on, rows come as float64."""

    def hear_names(self, names: Mapping[int, str], rows: np.ndarray) -> None:  # noqa: B027
        """Learn the texts of the unlisted categories in these rows."""

    def struck(self) -> list[np.ndarray] | None:
        """Takes the numbers of all solutions tested of late that may break an accepted rule, if it knows."""
        return None

    def conclude(self, stored: Stored, example: int) -> np.ndarray:
        """The events that the end of the data causes."""
        return NO_EVENTS

    @abstractmethod
    def sieves(self, rows: np.ndarray, labels: np.ndarray, *, forced: bool, final: bool) -> Iterator[Sieve]:
        """Ever stricter sieves for a bias that has been held back for these examples, if there can be one."""

    @abstractmethod
    def verdict(self, stored: Stored) -> Verdict:
        """On the candidates of the bias, in their order."""

    @abstractmethod
    def added_verdict(self) -> Verdict:
        """On the rules that the bias lacks."""

    @abstractmethod
    def progress(self, stored: Stored | None) -> Progress:
        """All but `open`, `rejected` and `repeats`, which the engine fills in."""

    @abstractmethod
    def standing(self, stored: Stored, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far these candidates have come towards an accept and towards a reject, from 0 to 1."""

    def warm_up(self, stored: Stored, rows: np.ndarray) -> None:  # noqa: B027
        """Run the kernels that a few examples would not reach."""

    def absorb(self, other: SequentialRule) -> None:  # noqa: B027
        """Take over what another shard's rule has settled."""

    @abstractmethod
    def snapshot(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...
