"""How names, numbers and truth values are written in cells."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

_TRUE = ("true", "yes", "t", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero")
_FALSE = ("false", "no", "f", "n", "falsch", "nein", "faux", "non", "falso")
TRUTH = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)

_NUMBER = r"[-+]?(?:[0-9]+(?:{0}[0-9]*)?|{0}[0-9]+)(?:[eE][-+]?[0-9]+)?"
NUMBER = {".": re.compile(_NUMBER.format(r"\.")), ",": re.compile(_NUMBER.format(","))}
_MISSING = re.compile(r"[-+]?(?:nan|inf|infinity)|n/?a|null|\?|-+|\.|#.{2,8}[!?]|#n/a", re.IGNORECASE)
# Thousands separators, the other decimal mark, digits of other scripts and accountants' minus signs.
_DRESSED = re.compile(r"[-+\u2212(]?(?:\d{1,3}(?:[\s.,'\u2019]\d{3})+|\d+)(?:[.,\uff0e]\d+)?[-)]?")
_MONEY = re.compile(r"-?[$€£¥]\s?-?\d[\d.,]*|-?\d[\d.,]*\s?[$€£¥]")
_WITH_UNIT = re.compile(r"-?\d[\d.,]*(?:\s\D{1,6}|%)")
_INDEX = re.compile(r"\s?((?:\[[0-9, ]+\])+)$")
_MOST_NUMBERED_CATEGORIES = 12
_TOTALS = ("total", "totals", "grand total", "sum")


def tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    return unicodedata.normalize("NFC", text.strip())


def tidy_name(name: str) -> str:
    """A column's name on one line, with `x[2][3]` and `x[2, 3]` written `x[2,3]`."""
    name = " ".join(tidy(name).split())
    return _INDEX.sub(lambda found: found[1].replace(" ", "").replace("][", ","), name)


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in NUMBER.values())


def shown(value: object) -> str:
    """A user's value, short and harmless enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a number of more than 38 digits"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def spoilt_cell(counts: Mapping[str, int], decimal: str) -> tuple[str, str] | None:
    """The text and the reason, if a column with these counts of texts cannot be taken as categories."""
    for text, count in counts.items():
        if count == 1 and text.casefold().rstrip(":") in _TOTALS:
            return text, "looks like the start of a row of totals; remove the row"
    return _spoilt_number(counts, decimal) or second_spelling(counts)


def second_spelling(counts: Mapping[str, int]) -> tuple[str, str] | None:
    """`North` beside `north` is a slip. `Aa` beside `aa`, and `AaBb` beside `aabb`, are not."""
    groups = defaultdict(list)
    for text in counts:
        groups[unicodedata.normalize("NFKC", text).casefold().rstrip(".")].append(text)
    for word, texts in groups.items():
        plain = all(text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in texts)
        if len(texts) > 1 and sum(map(str.isalpha, set(word))) > 2 and plain and word not in TRUTH:
            rare, *_, usual = sorted(texts, key=counts.__getitem__)
            return rare, f"is also spelt {shown(usual)}; spell each category in one way"
    return None


def _spoilt_number(counts: Mapping[str, int], decimal: str) -> tuple[str, str] | None:
    """`2`, `3`, `4`, `5 or more` are categories; `2.5`, `3.1`, `n/a` are numbers gone wrong."""
    words = [text for text in counts if not NUMBER[decimal].fullmatch(text)]
    numbers = counts.keys() - set(words)
    if not words:
        return None
    if all(_DRESSED.fullmatch(word) or _MISSING.fullmatch(word) for word in words):
        if dressed := [word for word in words if not _MISSING.fullmatch(word)]:
            remedy = "write plain digits, with no thousands separator and one kind of decimal mark"
            return dressed[0], f"is not a plain number, or could be read in two ways; {remedy}"
        if numbers:
            return words[0], "is not a number; fill in the value or remove the row"
    cells = sum(counts.values())
    # A few doses, such as 10 mg and 20 mg, do make categories.
    many = len(words) > min(max(2, cells // 2), _MOST_NUMBERED_CATEGORIES)
    if all(map(_MONEY.fullmatch, words)) or (many and all(map(_WITH_UNIT.fullmatch, words))):
        return words[0], "is a number with a unit; move the unit to the header"
    in_words = sum(counts[word] for word in words)
    measured = len(numbers) > _MOST_NUMBERED_CATEGORIES or any(decimal in number for number in numbers)
    if cells > 2 * in_words and (measured or in_words == 1):
        return words[0], "is not a number, unlike the rest of the column; correct it or remove the row"
    return None
