"""The rules of real tables, through `learn` and `check` with no option.

For each table: the known rules that the whole file's model gives; then, learned from the first 70%, the share
of later rows flagged, the share of planted errors caught, and the rules left once each column is shuffled.
DATA holds tables/NAME.csv.gz. `orders`, `invoices` and `sensors` are generated.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

sys.path.insert(0, str(Path(__file__).parents[2]))

from stream_acq import Model
from stream_acq.cli import main as command
from tests.records import tables

_FARE = r"fare_amount \+ extra \+ mta_tax \+ tip_amount \+ tolls_amount \+ improvement_surcharge"
# Each is a pattern of a constraint, or a key and a column that it decides, if need be through a chain.
KNOWN: dict[str, list[str | tuple[str, str]]] = {
    "taxis": [
        r"tpep_pickup_datetime <=? tpep_dropoff_datetime",
        r"payment_type (!= 2|not in \[2.*\]) or tip_amount == 0",
        r'\(trip_type is not None\) == \(color == "green"\)|\(trip_type is None\) == \(color == "yellow"\)',
        rf"VendorID != 1 or abs\(total_amount - \({_FARE}\)\) <= 0.005",
        rf"VendorID (!= 2|not in \[2, 4\]) or abs\(total_amount - \({_FARE} \+ congestion_\w+\)\) <= 0.005",
    ],
    "flights": [
        r"sched_dep_time == 100 \* hour \+ minute",
        ("tailnum", "carrier"),
        r"\(dep_time is None\) == \(dep_delay is None\)",
        r"\(arr_delay is None\) == \(air_time is None\)",
        r"dep_time is not None or arr_time is None",
    ],
    "weather": [r"temp >= dewp", r"wind_speed <=? wind_gust", r"humid <= 100(\.0)?"],
    "adult": [
        ("education", "education_num"),
        r'relationship != "Husband" or sex == "Male"',
        r"capital_gain == 0 or capital_loss == 0|capital_loss == 0 or capital_gain == 0",
    ],
    "hospital": [
        ("ZipCode", "City"),
        ("ProviderNumber", "HospitalName"),
        ("MeasureCode", "Condition"),
        ("MeasureCode", "MeasureName"),
        ("PhoneNumber", "ZipCode"),
        ("City", "CountyName"),
    ],
    "penguins": [
        r'species != "Gentoo" or island == "Biscoe"',
        r'species != "Chinstrap" or island == "Dream"',
    ],
}
GENERATED = {"orders": tables.orders, "invoices": tables.invoices, "sensors": tables.sensors}
ORDER = {"taxis": "tpep_pickup_datetime", "weather": "time_hour"}
# Where errors go. Missing and wild values go into every column that suits them.
TOTALS = {"taxis": "total_amount", "flights": "sched_dep_time", "orders": "total", "invoices": "total"}
TIMES = {
    "taxis": ["tpep_pickup_datetime", "tpep_dropoff_datetime"],
    "orders": ["placed", "shipped"],
    "invoices": ["issued", "due"],
}
LOOKUPS = {"flights": "carrier", "adult": "education-num", "orders": "currency", "sensors": "site"}
KEYS = {
    "weather": ["origin", "time_hour"],
    "orders": ["order_id"],
    "invoices": ["invoice"],
    "sensors": ["sensor", "time"],
}
FITTED = ("identity", "dependency", "conditional")
PLANTED = 200


def run(*arguments: object) -> str:
    result = CliRunner().invoke(command, [*map(str, arguments), "--format", "json"], catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    return result.stdout


def missed(name: str, model: dict) -> list:
    rules = model["constraints"] + model["near"] * (name == "hospital")
    texts = [rule["constraint"] for rule in rules]
    arrows = {found.groups() for text in texts if (found := re.fullmatch(r"decides\((\w+), (\w+)\)", text))}
    for _ in range(3):
        arrows |= {(a, d) for a, b in arrows for c, d in arrows if b == c}
    return [
        known
        for known in KNOWN.get(name, [])
        if not (known in arrows if isinstance(known, tuple) else any(re.fullmatch(known, t) for t in texts))
    ]


def planted(
    name: str, early: pd.DataFrame, later: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Each kind of error, the later rows with some of that kind, and which rows those are."""
    rng = np.random.default_rng(0)

    def start(columns: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
        rows = np.flatnonzero(later[columns].notna().all(axis=1))[1::2]
        return later.copy(), np.sort(rng.choice(rows, min(PLANTED, len(rows)), replace=False))

    if total := TOTALS.get(name):
        table, rows = start([total])
        table.loc[rows, total] += rng.choice([-1, 1], len(rows)) * (1 if table[total].dtype == int else 0.01)
        yield "total", table.round({total: 2}), rows
    if times := TIMES.get(name):
        table, rows = start(times)
        table.loc[rows, times] = table.loc[rows, times[::-1]].to_numpy()
        yield "times", table, rows
    if lookup := LOOKUPS.get(name):
        table, rows = start([lookup])
        values = early[lookup].unique()
        table.loc[rows, lookup] = [rng.choice(values[values != value]) for value in table.loc[rows, lookup]]
        yield "lookup", table, rows
    if key := KEYS.get(name):
        table, rows = start(key)
        table.loc[rows, key] = table.loc[rng.integers(0, rows // 2 + 1) * 2, key].set_axis(rows)
        yield "key", table, rows
    table, rows = start([])
    filled = early.columns[early.notna().all()]
    for row in rows:
        column = rng.choice(filled)
        table[column] = table[column].convert_dtypes().mask(table.index == row)
    yield "missing", table, rows
    table, rows = start([])
    numbers = [column for column in early.select_dtypes("number") if early[column].nunique() > 16]
    numbers = [column for column in numbers if not early[column].is_monotonic_increasing]
    for row in rows if numbers else ():
        column = rng.choice(numbers)
        table.loc[row, column] = rng.choice([-100, 100]) * early[column].abs().max()
    if numbers:
        yield "wild", table, rows


def flagged(model: Path, path: Path) -> np.ndarray:
    return np.array(
        [not verdict["satisfied"] for verdict in json.loads(run("check", model, path))["examples"]]
    )


def measure(name: str, whole: Path, folder: Path, peers: str | None, caught: dict) -> int:
    """Prints a table's figures, adds to the planted errors `caught`, and returns the known rules missed."""
    table = pd.read_csv(whole, skipinitialspace=True)
    table = table.sort_values(ORDER[name], kind="stable") if name in ORDER else table
    cut = len(table) * 7 // 10
    early, later = table[:cut], table[cut:].reset_index(drop=True)
    errors = list(planted(name, early, later))
    files = {"early": early, "later": later, "shuffled": tables.shuffled(early)}
    for stem, rows in (files | {f"later-{kind}": rows for kind, rows, _ in errors}).items():
        rows.to_csv(folder / f"{stem}.csv", index=False)

    models, seconds = {}, {}
    for stem, path in {
        "whole": whole,
        "early": folder / "early.csv",
        "shuffled": folder / "shuffled.csv",
    }.items():
        started = time.process_time()
        (folder / f"{stem}.json").write_text(text := run("learn", path))
        models[stem], seconds[stem] = json.loads(text), time.process_time() - started
    lines = [len(str(Model.load(folder / f"{stem}.json")).splitlines()) for stem in ("whole", "early")]
    lost = missed(name, models["whole"])
    junk = [
        r["constraint"]
        for r in models["shuffled"]["constraints"] + models["shuffled"]["near"]
        if r["family"] in FITTED
    ]
    flags = {path.stem: flagged(folder / "early.json", path) for path in folder.glob("later*.csv")}
    shares = ", ".join(f"{kind} {flags[f'later-{kind}'][rows].mean():.0%}" for kind, _, rows in errors)
    print(f"{name}: {lines[0]} lines, missed {lost or 'none'}")
    print(f"  early: {lines[1]} lines in {seconds['early']:.1f} CPU s; flags {flags['later'].mean():.2%}")
    print(f"  caught: {shares}")
    print(f"  shuffled: {junk or 'no rule between columns'}", flush=True)
    tools = {"stream-acq": flags}
    if peers:
        subprocess.run(
            [peers, Path(__file__).with_name("records_peers.py"), folder],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        results = json.loads((folder / "peers.json").read_text())
        tools["tdda"] = {stem: np.isin(later.index, rows) for stem, rows in results["tdda"].items()}
        (count, took), (by_chance, _) = results["desbordante"].values()
        print(f"  tdda flags {tools['tdda']['later'].mean():.2%}")
        print(f"  Desbordante lists {count:,} dependencies in {took:.1f} CPU s")
        print(f"  Desbordante lists {by_chance:,} in 2,000 shuffled rows", flush=True)
    for tool, verdicts in tools.items():
        for kind, _, rows in errors:
            # A row that is flagged without its error shows nothing.
            caught[tool][kind] += verdicts[f"later-{kind}"][rows[~verdicts["later"][rows]]].tolist()
    return len(lost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=[*KNOWN, *GENERATED])
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has tdda and desbordante")
    parser.add_argument("--seed", type=int, default=10)
    options = parser.parse_args()
    caught: dict = defaultdict(lambda: defaultdict(list))
    lost = 0
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            whole = options.data / "tables" / f"{name}.csv.gz"
            if name in GENERATED:
                GENERATED[name](6000, options.seed).to_csv(whole := Path(folder, "whole.csv"), index=False)
            lost += measure(name, whole, Path(folder), options.peers, caught)
    known = sum(len(KNOWN.get(name, [])) for name in options.names)
    print(f"Known rules: {known - lost} of {known}")
    for tool, kinds in caught.items():
        print(
            f"{tool} catches:", ", ".join(f"{kind} {sum(hits)}/{len(hits)}" for kind, hits in kinds.items())
        )


if __name__ == "__main__":
    main()
