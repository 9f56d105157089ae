"""`stream-acq learn` on the flights table, as a warm whole command, beside other whole commands.

The larger tables repeat its two months under later dates. DATA holds tables/flights.csv.gz.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from startup import COMMAND, best, in_turns, timed

READ = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"
SEARCH = """import sys, desbordante
search = desbordante.fd.algorithms.Default()
search.load_data(table=(sys.argv[1], ",", True))
search.execute()"""
# In a process of its own, since a child's peak memory starts from its parent's.
WRITE = """import pandas as pd
table = pd.read_csv({source!r}, dtype=str, keep_default_na=False)
times, left, header = pd.to_datetime(table.time_hour), {rows}, True
while left > 0:
    local = times.dt.tz_convert("Etc/GMT+5").dt
    dated = table.assign(year=local.year, month=local.month, day=local.day)
    dated = dated.assign(time_hour=times.dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    dated[:left].to_csv({path!r}, mode="a", header=header, index=False)
    times, left, header = times + pd.Timedelta(days=59), left - len(table), False"""
FLIGHTS = 51_955


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has desbordante")
    options = parser.parse_args()
    source = options.data / "tables" / "flights.csv.gz"
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "flights.csv")
        small = best(COMMAND, "learn", source, folder=folder, runs=options.runs + 1)
        print(f"flights: learn {small}", flush=True)
        for rows in [FLIGHTS] * bool(options.peers) + options.rows:
            path.unlink(missing_ok=True)
            code = WRITE.format(source=str(source), rows=rows, path=str(path))
            subprocess.run([sys.executable, "-c", code], check=True)
            if rows == FLIGHTS:
                searched = timed(options.peers, "-c", SEARCH, path, folder=folder)
                print(f"flights: Desbordante {searched}; {searched.against(small)}", flush=True)
            else:
                commands = (COMMAND, "learn", path), (sys.executable, "-c", READ, path)
                learned, read = in_turns(commands, folder, options.runs)
                print(f"{rows:,} rows: learn {learned}; pyarrow {read}; {learned.against(read)}", flush=True)


if __name__ == "__main__":
    main()
