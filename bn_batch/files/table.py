"""What every kind of table file offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator

import pyarrow as pa

from bn_batch.common.spelling import shown
from bn_batch.files.block import Block
from bn_batch.files.source import Source

MAX_COLUMNS = 200_000


def naming_fault(names: list[str]) -> str | None:
    """Why a table cannot have these columns, if it cannot."""
    if len(names) > MAX_COLUMNS:
        return f"the table has {len(names):,} columns and the limit is {MAX_COLUMNS:,}"
    if not names:
        return "the table has no named column"
    name, count = Counter(names).most_common(1)[0]
    return f"{count} columns are named {shown(name)}; give each its own name" if count > 1 else None


class TableFile(ABC):
    """`notes` tell the user what was passed over."""

    def __init__(self, source: Source, names: list[str]) -> None:
        self.source, self.names = source, names
        self.notes: list[str] = []
        if fault := naming_fault(names):
            raise source.error(fault)

    @abstractmethod
    def blocks(self, text: Collection[int] = ()) -> Iterator[Block]:
        """The rows, in flat memory. The columns in `text` keep their spelling even if they hold numbers."""

    @abstractmethod
    def read(self, rows: int | None = None) -> pa.Table:
        """All the rows, or the first few, with typed columns."""


def open_table(
    source: Source, *, header: bool = True, header_remedy: str = "add a first line that names the columns"
) -> TableFile:
    if source.start.startswith(b"PAR1") and b"\x15" in source.start:
        from bn_batch.files.parquet import ParquetFile

        return ParquetFile(source)
    if source.start.startswith((b"{", b"[{")):
        raise source.error("this is JSON; a table must be CSV, TSV or Parquet")
    from bn_batch.files.delimited import DelimitedFile

    return DelimitedFile(source, header=header, header_remedy=header_remedy)
