import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bn_batch.common.errors import InputError
from bn_batch.common.tables.reading import as_arrow, read_table

CLEAN = "size,größe x,site\n3,20.5,None\n1200,-3.25,süd\n2,0.125,NA\n"
TABLE = {"size": [3, 1200, 2], "größe x": [20.5, -3.25, 0.125], "site": ["None", "süd", "NA"]}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'size,größe x,site\n3,"20,5",None\n1200,"-3,25",süd\n2,"0,125",NA',
    "spaces": CLEAN.replace(",", " , ").replace("None", '"None"'),
    "title": "Plant report\n\n" + CLEAN,
    "padded title": "Plant report,,\n,,\n" + CLEAN,
    "title as wide as the table": "Plant report, March, final\n\n" + CLEAN,
    "export details": "Exported,2024-03-01\nRows,3\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("None\n", "None\n\n,,\n  \n") + ",,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308").replace("ö", "o\u0308"),
    "line break in the header": CLEAN.replace("größe x", '"größe\nx"'),
    "whole numbers with a point": CLEAN.replace("1200", "1.2e3").replace("\n3,", "\n3.0,"),
    "row numbers": ",size,größe x,site\n0,3,20.5,None\n1,1200,-3.25,süd\n2,2,0.125,NA\n",
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    table = read(SAVED[saved])
    assert table.to_pydict() == TABLE
    assert table.schema.types == [pa.int64(), pa.float64(), pa.string()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("20.5", "inf"), "line 2, column größe x: inf is not a finite number"),
        (CLEAN.replace("0.125", "about 1"), "line 4, column größe x: 'about 1' is not a number"),
        (CLEAN.replace("1200", '"1,200"'), "line 3, column size: '1,200' .* could be read in two ways"),
        ("a;b\n3;1\n1.200;2\n", "line 3, column a: '1.200' .* could be read in two ways"),
        ("a,b\n$3,1\n$3,2\n", "line 2, column a: .* is a number with a unit"),
        ("site,n\nnorth,1\nsouth,2\nTotal,3\n", "line 4: 'Total' .* totals"),
        (CLEAN + "\n4,1.5\n", "line 6: the row has 2 fields and the table has 3"),
        (CLEAN + '4,1.5,"north\n5,2.5,south\n', "line 5: a quote is out of place or never closed"),
        (CLEAN.replace("größe x", ""), "line 2: field 2 has a value and no name"),
        (CLEAN.replace("site", "size"), "2 columns are named 'size'"),
        (CLEAN.replace(",site", ""), "line 1: it has 2 fields and the rows below have 3"),
        ("1,2\n3,4\n", "line 1: the header holds values and no column names"),
        ("a b c\n1 2 3\n", "line 2: the values are separated by spaces"),
        (CLEAN.encode("latin-1"), "line 1: this is not UTF-8 text"),
        (gzip.compress(CLEAN.encode())[:-9], "the gzip data is damaged or cut short"),
        (b"PK\x03\x04...", "no workbook"),
        (b"PAR1\x15\x00", "the Parquet data is damaged"),
        ("size,site\n", "a header and no rows"),
        ("\n", "the file is empty"),
    ],
)
def test_names_the_place_and_cause_of_anything_doubtful(read, text, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(text)


def test_refuses_an_endless_line(read):
    with pytest.raises(InputError, match="line 2: the line is longer than the limit of 16 MiB"):
        read(gzip.compress(b"a,b\n" + b"1," * (20 << 20), 1))


def test_numbered_categories_and_genotypes_stay_categories(read):
    table = read("doors,gene,on\n2,AaBb,TRUE\n5more,aabb,true\n4,AABB,false\n5more,aabb,False\n")
    assert table.to_pydict() == {
        "doors": ["2", "5more", "4", "5more"],
        "gene": ["AaBb", "aabb", "AABB", "aabb"],
        "on": ["true", "true", "false", "false"],
    }


def test_letters_may_be_both_names_and_categories(read):
    assert read("A,B\nA,A\nB,B\n").column_names == ["A", "B"]


def test_na_is_missing_among_numbers_and_then_among_words_too(read):
    assert read("a,b\n1,NA\n,EU\n").to_pydict() == {"a": [1, None], "b": ["NA", "EU"]}
    table = read("a,b,c\n1.5,NA,None\nNA,EU,x\nNaN,EU,x\n n/a,,x\n")
    assert table.to_pydict() == {
        "a": [1.5, *[None] * 3],
        "b": [None, "EU", "EU", None],
        "c": ["None", *"xxx"],
    }


def test_a_category_in_another_letter_case_is_the_same(read):
    assert read("a,b\nsüd,1\nSÜD,1\nsüd,2\nnord,2\n")["a"].to_pylist() == ["süd", "süd", "süd", "nord"]


@pytest.mark.parametrize("code", ["001", "0x10", "10003A", "1" * 25, "18446744073709551615"])
def test_a_code_among_numbers_keeps_every_spelling(read, code, monkeypatch):
    monkeypatch.setattr("bn_batch.common.tables.source.CHUNK_BYTES", 100)
    codes = ["+1", "1.0", *map(str, range(100)), code]
    assert read("a,b\n" + "".join(f"{code},1\n" for code in codes))["a"].to_pylist() == codes


def test_integers_that_outgrow_the_short_type_of_earlier_chunks_stay_whole(read, monkeypatch):
    monkeypatch.setattr("bn_batch.common.tables.source.CHUNK_BYTES", 100)
    numbers = [number for size in (1, -128, 200, 40_000, -(2**40), 3) for number in [size] * 200]
    table = read("a,b\n" + "".join(f"{number},7\n" for number in numbers))
    assert table.to_pydict() == {"a": numbers, "b": [7] * len(numbers)}


def test_rows_and_lines_are_counted_across_chunks(read, monkeypatch):
    monkeypatch.setattr("bn_batch.common.tables.source.CHUNK_BYTES", 100)
    text = "a,b\r\n" + "".join(f'{row}.5,"two\r\nlines"\r\n' for row in range(200)) + "oops,x\r\n"
    assert read(text, rows=150).to_pydict() == {
        "a": [k + 0.5 for k in range(150)],
        "b": ["two\r\nlines"] * 150,
    }
    with pytest.raises(InputError, match="line 402, column a: 'oops'"):
        read(text)


def test_parquet_loses_only_the_pandas_index(tmp_path):
    pd.DataFrame(TABLE, index=[7, 1, 5]).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").to_pydict() == TABLE
    assert len(read_table(tmp_path / "t.parquet", rows=2)) == 2


def test_reading_does_not_import_pandas(read, tmp_path):
    read(SAVED["empty rows"])
    program = "import sys, bn_batch.common.tables.reading as f; f.read_table(sys.argv[1]); "
    program += "sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, tmp_path / "t.csv"], check=True)


@pytest.mark.parametrize("make", [dict, pa.table, pl.DataFrame, lambda t: pd.DataFrame(t, index=[7, 1, 5])])
def test_frames_become_arrow(make):
    assert as_arrow(make(TABLE)).to_pydict() == TABLE


def test_arrays_become_arrow():
    assert as_arrow(np.array([[1, 2], [3, 4]])).to_pydict() == {"x[0]": [1, 3], "x[1]": [2, 4]}
    assert as_arrow(np.ma.array([[1, 2]], mask=[[0, 1]])).to_pydict() == {"x[0]": [1], "x[1]": [None]}


@pytest.mark.parametrize("table", [np.arange(3), "t.csv", {"a": [1], "b": [1, 2]}])
def test_what_is_no_table_is_bad_input(table):
    with pytest.raises(InputError):
        as_arrow(table)
