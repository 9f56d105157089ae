"""The choices a user can make. Free of heavy imports, so that `--help` can list them."""

from dataclasses import dataclass

DISCRETE_SCORES = ("bic", "bdeu")
GAUSSIAN_SCORES = ("bic-g", "bge", "l0-log", "l0-sse")
SCORES = (*DISCRETE_SCORES, *GAUSSIAN_SCORES, "bic-cg")
METHODS = ("auto", "scip")
PRICERS = ("search", "nonlinear")
FORMATS = ("text", "json", "dot", "bnlearn", "bif")

TIME_LIMIT = 60.0
"""Seconds, by default."""

FEW_VALUES = 20
"""Integer columns with at most this many different values are categories."""


@dataclass(frozen=True)
class Tuning:
    """How the solver works. No setting changes the optimal score.

    >>> from bn_batch import learn
    >>> table = {"rain": [0, 1] * 50, "wet": [0, 1] * 50}
    >>> learn(table, tuning=Tuning(threads=1, staged=True)).score == learn(table).score
    True
    """

    start_size: int | None = None
    """Parent sets up to this size are scored before pricing starts. None: as far as is cheap."""
    pricer: str = "search"
    """`search` is the compiled branch and bound; `nonlinear` is the published programme."""
    delay_pricing: bool = True
    """Search for new families only once no cut is found."""
    listing_limit: int = 60_000
    """If at most this many families can still matter after the root, list them and stop pricing."""
    matroid_cuts: bool = True
    """Separate cuts of rank two and more, beside plain clusters."""
    staged: bool = False
    """Raise the parent limit one stage at a time even where a direct proof looks quick."""
    threads: int | None = None
    """None: one for each core, or NUMBA_NUM_THREADS."""
