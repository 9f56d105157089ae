"""Identifiers for users' names in another language."""

import re
import unicodedata
from collections.abc import Callable, Iterable


class Identifiers:
    """Gives out distinct ASCII identifiers that are as like the names as `is_reserved` allows."""

    def __init__(self, is_reserved: Callable[[str], object]) -> None:
        self.is_reserved = is_reserved
        self.taken: set[str] = set()

    def take(self, names: Iterable[str]) -> dict[str, str]:
        wanted = {name: self._plain(name) for name in names}
        given: dict[str, str] = {}
        # Names that need no change choose first.
        for name in sorted(wanted, key=lambda name: wanted[name] != name):
            identifier, number = wanted[name], 1
            while identifier in self.taken:
                number += 1
                identifier = self._plain(f"{wanted[name]}_{number + len(given)}")
            self.taken.add(identifier)
            given[name] = identifier
        return {name: given[name] for name in wanted}

    def _plain(self, name: str) -> str:
        letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
        word = re.sub(r"[^A-Za-z0-9_]", "_", letters)
        return word if word[:1].isalpha() and not self.is_reserved(word) else f"v_{word}"
