"""How names, numbers and truth values are written in cells."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

MAX_CATEGORIES = 10_000
MAX_TEXT = 200  # characters in a name or a category

_TRUE = ("true", "yes", "t", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero")
_FALSE = ("false", "no", "f", "n", "falsch", "nein", "faux", "non", "falso")
TRUTH = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)

_NUMBER = r"[-+]?(?:[0-9]+(?:{0}[0-9]*)?|{0}[0-9]+)(?:[eE][-+]?[0-9]+)?"
NUMBER = {".": re.compile(_NUMBER.format(r"\.")), ",": re.compile(_NUMBER.format(","))}
# What people and programs write for a missing value.
_GAPS = [
    "NA",
    "N/A",
    "NaN",
    "-nan",
    "NaT",
    "null",
    "None",
    "?",
    "-",
    "--",
    "---",
    ".",
    "\\N",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NUM!",
    "#NAME?",
    "0000-00-00",
]
GAPS = frozenset(
    form for gap in [*_GAPS, "0000-00-00 00:00:00"] for form in (gap, gap.lower(), gap.upper(), gap.title())
)
# The next are for Arrow's RE2, in any letter case.
# Thousands separators, the other decimal mark, digits of other scripts and accountants' minus signs.
_DIGITS = r"[1-9]\d{0,2}(?:[\pZ.,'\x{2019}]\d{3})+(?:[.,]\d+)?|\pN+[.,\x{ff0e}]\pN+|[^\PN0-9]+"
DRESSED = rf"[-+\x{{2212}}(]?(?:{_DIGITS})[-)]?|\x{{2212}}\d+|\(\d+\)|\d+-"
WITH_UNIT = r"-?[$€£¥]\pZ?-?\d[\d.,]*|-?\d[\d.,]*(?:\pZ\D{1,6}|[%$€£¥])"
NUMBERED_CODE = r"0\d+|\d{20,}|9[3-9]\d{17}"  # as a number, it would lose zeros or not fit in 64 bits
_INDEX = re.compile(r"\s?((?:\[[0-9, ]+\])+)$")
ELEMENT = re.compile(r"(.+)\[((?:0|[1-9][0-9]{0,8})(?:,(?:0|[1-9][0-9]{0,8}))*)\]")


def tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    return unicodedata.normalize("NFC", text.strip())


@lru_cache(1 << 14)
def tidy_name(name: str) -> str:
    """A column's name on one line, with `x[2][3]` and `x[2, 3]` written `x[2,3]`."""
    name = " ".join(tidy(name).encode(errors="replace").decode().split())
    return _INDEX.sub(lambda found: found[1].replace(" ", "").replace("][", ","), name)


def element_name(name: str, position: Sequence[int]) -> str:
    return f"{name}[{','.join(map(str, position))}]" if position else name


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in NUMBER.values())


def shown(value: object) -> str:
    """A user's value, short and harmless enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a number of more than 38 digits"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def spelling_key(text: str) -> str:
    """`North` and `north` have one key. `Aa` and `aa`, or `AaBb` and `aabb`, have not."""
    word = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
    if word == text or not (text.islower() or text.isupper() or text.istitle() or text == text.capitalize()):
        return text
    return word if len(set(filter(str.isalpha, word))) > 2 or (len(word) > 1 and word in TRUTH) else text


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each text, the commonest one with its key."""
    keys = {text: spelling_key(text) for text in sorted(counts, key=lambda text: (counts[text], text))}
    usual = {key: text for text, key in keys.items()}
    return {text: usual[key] for text, key in keys.items()}
