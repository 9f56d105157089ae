"""Small tables as people have them, through `learn` and `check` with no option."""

import json
import random
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.cli.test_learn import learned, run
from tests.examples.test_real_tables import FILES, PROBLEM

rng = random.Random(0)


def saved(path, **columns):
    table = pa.table(columns)
    if path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in table.to_pylist()))
    else:
        (pyarrow.parquet.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv)(table, path)
    return path


def shifts(path, day, count):
    starts = [datetime(2026, 1, day) + timedelta(seconds=rng.randrange(80_000)) for _ in range(count)]
    ends = [start + timedelta(seconds=rng.randint(60, 900)) for start in starts]
    return saved(path, start=starts, end=ends, n=[rng.randint(1, 5) for _ in starts])


@pytest.mark.parametrize(
    ("name", "column", "variable"),
    [
        ("gaps.csv", [1, None, 3], {"domain": [1, 3], "optional": True}),
        ("flat.jsonl", [1, 2, 3], {"domain": [1, 3]}),
        ("epoch.csv", [1767225600000 + k for k in range(3)], {"domain": [1767225600000, 1767225600002]}),
        ("times.parquet", [datetime(2026, 1, day) for day in (1, 2, 3)], {"type": "time"}),
        ("skus.csv", ["10001", "10002", "10003A"], {"values": ["10001", "10002", "10003A"]}),
        ("zeros.parquet", ["001", "0001", "001"], {"values": ["0001", "001"]}),
    ],
)
def test_an_ordinary_column_is_read(tmp_path, name, column, variable):
    model = learned(saved(tmp_path / name, own=column, site=list("aba")))
    assert (model["examples"], model["problem"]["variables"]["own"]) == (3, variable | {"inferred": True})


def test_dates_give_their_order_and_name_no_day(tmp_path):
    days = [[date(2024, 1, 1) + timedelta(rng.randrange(200)) for _ in range(3000)] for _ in range(2)]
    file = saved(
        tmp_path / "d.csv", start=days[0], end=days[1], solution=list(map(date.__le__, *days, strict=True))
    )
    compact = learned(file)["compact"]
    assert "start <= end" in compact and not any("2024" in text for text in compact)


def test_a_later_day_passes_and_the_verdict_is_short(tmp_path):
    model = learned(shifts(tmp_path / "first.csv", 1, 300))
    (tmp_path / "model.json").write_text(json.dumps(model))
    later = shifts(tmp_path / "later.csv", 2, 100)
    assert "start < end" in [constraint["constraint"] for constraint in model["constraints"]]
    assert (
        len(run("check", tmp_path / "model.json", later, "--format", "json").stdout)
        < 2 * later.stat().st_size
    )


def test_every_format_gives_one_model(tmp_path):
    models = set()
    for form in ("csv", "csv from the US", "xlsx", "parquet", "json lines"):
        FILES[form](tmp_path / PROBLEM.name)
        models.add(run("learn", tmp_path / PROBLEM.name).stdout)
    assert len(models) == 1 and "shipped - placed <= timedelta(days=2)" in models.pop()
