"""A second pass over blocks, without reading them again."""

import numpy as np
import pyarrow as pa
import pytest

from bn_batch.common.tables.block import RowBlock, row_number
from stream_acq.examples import spool


@pytest.mark.parametrize(
    ("rows", "keeps", "limit", "readings"),
    [
        (10, True, 1 << 30, 1),
        (300_000, True, 1 << 30, 1),
        (300_000, True, 1 << 20, 2),
        (10, False, 1 << 30, 2),
    ],
)
def test_blocks_are_read_again_only_if_they_were_not_all_kept(monkeypatch, rows, keeps, limit, readings):
    monkeypatch.setattr(spool, "_ON_DISK", limit)
    batches, passes = [pa.record_batch({"n": np.arange(rows) + start}) for start in range(3)], []

    def read(text):
        passes.append(text)
        return (RowBlock(batch, row_number) for batch in batches)

    kept = spool.Spool(read, keeps=keeps)
    assert [block.batch for block in kept.record(())] == batches
    assert [block.batch for block, _ in kept.replay(())] == batches
    assert len(passes) == readings
