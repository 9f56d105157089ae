"""Parquet files."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from bn_batch.common.spelling import tidy_name
from bn_batch.files.block import Block
from bn_batch.files.frames import spread_lists
from bn_batch.files.source import Source
from bn_batch.files.table import TableFile

_CELLS_PER_BLOCK = 1 << 20
_FEWEST_ROWS = 256


class ParquetFile(TableFile):
    def __init__(self, source: Source) -> None:
        self.source = source
        first = next(self._batches(_FEWEST_ROWS), None)
        if first is None:
            raise source.error("it has no rows")
        self._columns = first.schema.names
        super().__init__(source, [tidy_name(name) for name in self._columns])

    def blocks(self, text: Collection[int] = ()) -> Iterator[Block]:
        batches, done = self._checked_batches(), 0
        with ThreadPoolExecutor(1, "read") as reader:
            ahead = reader.submit(next, batches, None)
            while (batch := ahead.result()) is not None:
                ahead = reader.submit(next, batches, None)
                yield Block.of_batch(batch, partial(self._where, done), text)
                done += len(batch)

    def read(self, rows: int | None = None) -> pa.Table:
        batches, done = [], 0
        for batch in self._checked_batches():
            batches.append(batch)
            done += len(batch)
            if rows is not None and done >= rows:
                break
        return pa.Table.from_batches(batches).slice(0, rows).rename_columns(self.names)

    def _checked_batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._batches(max(_FEWEST_ROWS, _CELLS_PER_BLOCK // len(self.names))):
            if batch.schema.names != self._columns:
                raise self.source.error("the lists in a column must all have one length")
            yield batch

    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        try:
            with pq.ParquetFile(
                self.source.path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file:
                # pandas stores its index as columns.
                names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
                done = 0
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(size, [group], names, use_threads=False):
                        batch.validate(full=True)
                        done += len(batch)
                        self.source.position = self.source.size * done // max(done, file.metadata.num_rows)
                        yield spread_lists(batch)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise self.source.error(
                f"the Parquet data is damaged or cut short ({error}); copy it again"
            ) from None

    def _where(self, done: int, row: int) -> str:
        return f"{self.source.name}, row {done + row + 1}"
