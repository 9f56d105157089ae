"""Labels, and the guard against one that goes by another name."""

import difflib
import re
from collections.abc import Callable, Sequence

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
_ALWAYS_LABELS = re.compile(r"(label|target|sol|soluci[oó]n|l[oö]e?sung)s?")
# Records have such fields too, so these names count only where the values read as labels.
_OFTEN_LABELS = re.compile(
    r"(is_?)?(class|valid|feasible|sat|satisfied|ok|correct|result|outcome|status|positive|good|accepted|solved)s?"
)
REMEDY = "write true, yes or 1 for a solution and false, no or 0 for a non-solution"


def read_labels(column: pa.Array) -> np.ndarray:
    """1 for a solution, 0 or -1 for a non-solution, NaN where missing; anything else is no label."""
    column = cells.plain(column)
    if arrays.is_numeric(column.type) or pa.types.is_boolean(column.type):
        return arrays.to_floats(column)
    if cells.is_opaque(column):
        return np.where(arrays.to_numpy(column.is_valid()), np.inf, np.nan)
    texts, places = cells.distinct_texts(column)
    return np.array([np.nan if text is None else _label(text) for text in texts.to_pylist()])[places]


def _label(text: str) -> float:
    word = text.casefold()
    return float(
        _WORDS[word] if word in _WORDS else word if re.fullmatch(r"[-+]?[01](\.0*)?", word) else "inf"
    )


def is_named_like_label(name: str) -> bool:
    return _is_named_like_solution(name) or bool(
        _ALWAYS_LABELS.fullmatch(key := _key(name)) or _OFTEN_LABELS.fullmatch(key)
    )


def _key(name: str) -> str:
    return re.sub(r"[\s-]", "_", name.removesuffix(BESIDE).casefold().rstrip("?"))


def _is_named_like_solution(name: str) -> bool:
    key = _key(name)
    close = not key.endswith("olution") and difflib.get_close_matches(key, [LABEL], 1, 0.8)  # not "pollution"
    return bool(close or re.search(rf"(\b|_|^is){LABEL}", key))


def refuse_misnamed_label(
    variables: Sequence[Profile], spare: Sequence[Profile], ends: Sequence[str], remedy: Callable[[str], str]
) -> None:
    """Without a label every row is a solution, which is wrong if one of these columns says otherwise.

    `variables` are about to be inferred, `spare` columns are passed over, and `ends` are the outer columns.
    """
    scalars = {
        profile.name: _values(profile) for profile in (*variables, *spare) if not profile.name.endswith("]")
    }
    labels = {name for name, values in scalars.items() if values and values <= {1, 0, -1}}
    suspects = [
        name
        for name, values in scalars.items()
        if _is_named_like_solution(name)
        or (_ALWAYS_LABELS.fullmatch(_key(name)) and 0 < len(values) <= 3)
        or (_OFTEN_LABELS.fullmatch(_key(name)) and (name in labels or (len(values) == 2 and name in ends)))
    ]
    suspects += [
        p.name for p in spare if len(values := scalars.get(p.name, set())) == 2 or values in ({0}, {-1})
    ]
    # A label has a name of its own, unlike `x3`.
    own = [p.name for p in variables if p.name in labels and not re.search(r"\d", p.name)]
    signs, flags = ([name for name in own if scalars[name] <= {1, other}] for other in (-1, 0))
    suspects += [name for name in signs if len(signs) == 1 and len(scalars[name]) == 2]
    suspects += [name for name in flags if len(flags) == 1 and len(scalars[name]) == 2 and name in ends]
    if suspects:
        name = suspects[0].removesuffix(BESIDE)
        raise InputError(
            f"there is no {LABEL!r}, and {shown(name)} looks like the label; {remedy(shown(name))}"
        )


def _values(profile: Profile) -> set[float | str]:
    """A column's values, read as labels where they can be. Only up to three need be right."""
    values: set[float | str] = {
        _label(text) if _label(text) < 2 else text for text in list(profile.texts)[:100]
    }
    if profile.low <= profile.high:
        values |= {profile.low, profile.high, *[0.0] * profile.has_zero}
        values |= (
            {"many", "more"}
            if profile.fractional or profile.high - profile.low > 1 + (profile.low == -1)
            else set()
        )
    return values


def option_remedy(name: str) -> str:
    return (
        f"give --label {name} if it is; if every example is a solution, give --label none, "
        f"or leave it out with --ignore {name}"
    )
