"""What a search of the sample hands to the nominator."""

from typing import NamedTuple

MOST_EXCEPTIONS = 0.06  # of its trials, for a rule that chance would break nearly every time
FEW_EXCEPTIONS = 0.01  # of the rows that a conditional rule speaks of
GUARD_EXCEPTIONS = 0.002  # of all rows, for a rule that says only what has always been so


class Proposal(NamedTuple):
    """`target` is the cell that it says something about. Two with one `topic` are versions of one rule."""

    text: str
    family: str
    target: int
    cost: float = 0.0  # in nats, of having picked it among all that were searched
    topic: str = ""
    chance: float | None = None  # None: how often it breaks when its target is taken from another row
    of_domains: bool = False  # it holds wherever every value is present and within its domain
    lasting: bool = False  # it stays until its test fails, whatever later samples show
