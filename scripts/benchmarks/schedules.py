"""Learns, checks and solves schedules through the commands, and judges them with plain checkers.

    python scripts/benchmarks/schedules.py DATA [PART ...]

DATA holds schedules/: n012w8-1.csv to n012w8-3.csv, the two sheets of the first, and bundesliga.csv.
"""

import argparse
import csv
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from startup import COMMAND, timed

sys.path.insert(0, str(Path(__file__).parents[2]))

from stream_acq import learn_schedules
from tests.schedules import made


def output(*arguments: object) -> str:
    return subprocess.run([COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True).stdout


def saved(path: Path, rows: list[dict]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def places(model: Path, file: Path) -> list[int]:
    return [
        len(one["violated"])
        for one in json.loads(output("check", model, file, "--format", "json"))["examples"]
    ]


def solved(model: Path, like: Path) -> list[dict]:
    started = time.monotonic()
    rows = list(csv.DictReader(io.StringIO(output("solve", model, "--like", like, "--format", "csv"))))
    print(f"Solved like {like.name}: {len(rows)} rows in {time.monotonic() - started:.0f} s")
    return rows


def first_roster(data: Path, folder: Path) -> Path:
    (folder / "ward.json").write_text(
        output("learn", data / "n012w8-1.csv", "--schedule", "--format", "json")
    )
    return folder / "ward.json"


def first_season(data: Path, folder: Path) -> Path:
    rows = list(csv.DictReader((data / "bundesliga.csv").open(encoding="utf-8")))
    first = saved(folder / "season.csv", [row for row in rows if row["season"] == rows[0]["season"]])
    (folder / "league.json").write_text(
        output("learn", first, "--schedule", "--per", "season", "--format", "json")
    )
    return folder / "league.json"


def rules(data: Path, folder: Path) -> None:
    forms = ("n012w8-1.csv", "n012w8-1-sheet.csv", "n012w8-1-sheet.xlsx")
    texts = [output("learn", data / name, "--schedule").splitlines() for name in forms]
    of_shifts = {
        tuple(line for line in text[2:] if "skill" not in line and "People" not in line) for text in texts
    }
    print(
        *texts[0],
        f"{len(texts[0])} lines; the three forms give {len(of_shifts)} model(s) of shifts",
        sep="\n",
    )
    model = first_roster(data, folder)
    print("Places broken in rosters 2 and 3:", *(places(model, data / f"n012w8-{k}.csv") for k in (2, 3)))
    print("Places broken in each season:", places(first_season(data, folder), data / "bundesliga.csv"))


def roster(data: Path, folder: Path) -> None:
    rows = solved(first_roster(data, folder), data / "n012w8-2.csv")
    old = csv.DictReader((data / "n012w8-1.csv").open())
    heads = {row["employee"] for row in old if row["skill"] == "HeadNurse"}
    unskilled = ["skill" for row in rows if row["skill"] == "HeadNurse" and row["employee"] not in heads]
    print("Faults:", made.roster_faults(rows, "employee") + unskilled)


def season(data: Path, folder: Path) -> None:
    print("Faults:", made.season_faults(solved(first_season(data, folder), folder / "season.csv")))


def chance(data: Path, folder: Path) -> None:
    found = [
        {rule.text for rule in learn_schedules(made.at_random(seed)).rules} for seed in range(1000, 1100)
    ]
    print(
        "Random schedules with a rule beyond their shape, of 100:",
        sum(bool(f - {'rows("date", "nurse") <= 1'}) for f in found),
    )
    clashes = {'rows("course", "day", "period") <= 1', 'rows("room", "day", "period") <= 1'}
    right = sum(set(learn_schedules(made.timetable(seed)).compact) == clashes for seed in range(1000, 1100))
    print("Timetables that give just their two clashes, of 100:", right)


def size(data: Path, folder: Path) -> None:
    for people, days in ((200, 365), (2000, 365)):
        ward = made.roster(0, 200, days)
        rows = [row | {"nurse": f"{row['nurse']}-{k}"} for k in range(people // 200) for row in ward]
        run = timed(COMMAND, "learn", saved(folder / "large.csv", rows), "--schedule", folder=folder)
        print(f"{people} people, {days} days: {run.seconds:.1f} s, {run.megabytes:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (rules, roster, season, chance, size)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts or parts:
            parts[name](options.data / "schedules", Path(folder))


if __name__ == "__main__":
    main()
