"""Labels, and the guard against one that goes by another name."""

import difflib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import TRUTH, shown
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.profile import Profile
from stream_acq.examples.naming import BESIDE
from stream_acq.problem.checks import LABEL

_WORDS = (
    TRUTH
    | dict.fromkeys(("solution", "valid", "feasible", "positive", "pos", "sat"), True)
    | dict.fromkeys(("non-solution", "invalid", "infeasible", "negative", "neg", "unsat"), False)
)
_ALWAYS_LABELS = re.compile(r"(label|target|sol|soluci[oó]n|l[oö]e?sung)s?|(.*_|is)?solution.*")
# Records have such fields too, so these names count only where the values read as labels.
_OFTEN_LABELS = re.compile(
    r"(is_?)?(class|valid|feasible|sat|satisfied|ok|correct|result|outcome|status|positive|good|accepted"
    r"|solved)s?"
)
OPTION_REMEDY = (
    "give --label {0} if it is; if every example is a solution, give --label none, "
    "or leave it out with --ignore {0}"
)


def read_labels(column: pa.Array) -> np.ndarray:
    """1 for a solution, 0 or -1 for a non-solution, NaN where missing; anything else is no label."""
    column = cells.plain(column)
    if arrays.is_numeric(column.type) or pa.types.is_boolean(column.type):
        return arrays.to_floats(column)
    if cells.is_opaque(column):
        return np.where(arrays.to_numpy(column.is_valid()), np.inf, np.nan)
    texts, places = cells.distinct_texts(column)
    return np.array([np.nan if text is None else _label(text) for text in texts.to_pylist()])[places]


def label_fault(value: float, written: object) -> str:
    """Why a cell that `read_labels` has read as `value` is no label, and what to do."""
    cause = "the label is missing" if np.isnan(value) else f"{shown(written)} is not a label"
    return f"{cause}; write true, yes or 1 for a solution and false, no or 0 for a non-solution"


def _label(text: str) -> float:
    return float(text if re.fullmatch(r"[-+]?[01](\.0*)?", text) else _WORDS.get(text.casefold(), np.inf))


def is_named_like_label(name: str, *, surely: bool = False) -> bool:
    key = re.sub(r"[\s-]", "_", name.removesuffix(BESIDE).casefold().rstrip("?"))
    misspelt = key[:1] == "s" and difflib.get_close_matches(key, [LABEL], 1, 0.8)
    return bool(misspelt or _ALWAYS_LABELS.fullmatch(key) or (not surely and _OFTEN_LABELS.fullmatch(key)))


def refuse_misnamed_label(
    free: Sequence[Profile], spare: Sequence[Profile], ordered: bool, remedy: str
) -> None:
    """Without a label every row is a solution, which is wrong if one of these columns says otherwise.

    The `free` columns are about to become variables, and the `spare` ones are passed over.
    """
    seen = {p.name: values for p in (*free, *spare) if not p.name.endswith("]") and (values := _values(p))}
    labels = [name for name, values in seen.items() if values <= {1, 0, -1} and values != {1}]
    # Among IDs and times, or in an object, a column's place says nothing.
    prepared = ordered and free and not any(profile.kind in ("time", "text") for profile in free)
    ends = [p.name for p in (free[0], free[-1]) if len(seen.get(p.name, ())) == 2] if prepared else []
    named = [name for name, values in seen.items() if len(values) == 2 or values <= {1, 0, -1}]
    suspects = [name for name in named if is_named_like_label(name, surely=name not in labels + ends)]
    suspects += [p.name for p in spare if len(seen.get(p.name, ())) == 2 or seen.get(p.name) in ({0}, {-1})]
    # A label has a name of its own, unlike `x3`.
    own = [name for name in seen if not re.search(r"\d", name)]
    signs, flags = ([name for name in own if seen[name] <= {1, other}] for other in (-1, 0))
    suspects += [name for name in signs if len(signs) == 1 and len(seen[name]) == 2]
    suspects += [name for name in flags if len(flags) == 1 and name in ends]
    if suspects:
        name = shown(suspects[0].removesuffix(BESIDE))
        raise InputError(f"there is no {LABEL!r}, and {name} looks like the label; {remedy.format(name)}")


def _values(profile: Profile) -> set[float | str]:
    """A column's values, read as labels where they can be; none if it has more than a label might."""
    values: set[float | str] = {_label(text) if _label(text) < 2 else text for text in [*profile.texts][:99]}
    if profile.low <= profile.high:
        ends = (profile.low, profile.high)
        between = [0] * profile.has_zero if profile.low == -1 else [profile.low + 1] * (ends[1] - ends[0] > 1)
        values |= {*ends, *between}
    return set() if len(values) > 3 or profile.fractional or profile.high - profile.low > 2 else values
