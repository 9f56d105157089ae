import threading
from unittest.mock import patch

from bn_batch.common.tables.block import read_ahead


def test_an_abandoned_reader_joins_no_thread():
    """The collector closes it at any point, also inside `threading`, where a join would deadlock."""
    items = read_ahead(iter(range(5)))
    assert next(items) == 0
    with patch.object(threading.Thread, "join") as join:
        items.close()
    join.assert_not_called()
