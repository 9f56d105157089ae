"""Parquet files."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from bn_batch.common.tables.block import RowBlock, Table, flattened, read_ahead, shifted
from bn_batch.common.tables.source import Source

_CELLS_PER_BLOCK = 1 << 20
_FEWEST_ROWS = 256


class ParquetFile(Table):
    def __init__(self, source: Source) -> None:
        self._source = source
        first = next(self._batches(_FEWEST_ROWS), None)
        if first is None:
            raise source.error("it has no rows")
        super().__init__(source.name, first.schema.names)

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        done = 0
        for batch in read_ahead(self._batches(max(_FEWEST_ROWS, _CELLS_PER_BLOCK // len(self.names)))):
            yield RowBlock(batch, shifted(lambda row: f"{self.name}, row {row + 1}", done))
            done += len(batch)

    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        source = self._source
        try:
            with pq.ParquetFile(
                source.path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file:
                # pandas stores its index as columns.
                names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
                done = 0
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(size, [group], names, use_threads=False):
                        batch.validate(full=True)
                        done += len(batch)
                        source.position = source.size * done // max(done, file.metadata.num_rows)
                        yield flattened(batch)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise source.error(f"the Parquet data is damaged or cut short ({error}); copy it again") from None
