"""`stream-acq learn` on the flights table, as a warm whole command, beside other whole commands.

The larger tables repeat its two months under later dates. DATA holds tables/flights.csv.gz.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LEARN = "from stream_acq.cli import main; main(['learn', {path!r}])"
READ = "import pyarrow.csv; pyarrow.csv.read_csv({path!r})"
SEARCH = """import desbordante
search = desbordante.fd.algorithms.Default()
search.load_data(table=({path!r}, ",", True))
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


def timed(code: str, path: Path, runs: int, python: str = sys.executable) -> str:
    """The quickest of some runs."""
    results = []
    for _ in range(runs):
        started, quiet = time.perf_counter(), subprocess.DEVNULL
        child = subprocess.Popen([python, "-c", code.format(path=str(path))], stdout=quiet, stderr=quiet)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        assert child.returncode == 0
        results.append(
            (time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)
        )
    return "{:.2f} s, {:.2f} CPU s, {} MB".format(*min(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has desbordante")
    options = parser.parse_args()
    source = options.data / "tables" / "flights.csv.gz"
    print("flights: learn", timed(LEARN, source, options.runs + 1), flush=True)
    for rows in [FLIGHTS] * bool(options.peers) + options.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "flights.csv")
            code = WRITE.format(source=str(source), rows=rows, path=str(path))
            subprocess.run([sys.executable, "-c", code], check=True)
            if rows == FLIGHTS:
                print("flights: Desbordante", timed(SEARCH, path, 1, options.peers), flush=True)
            else:
                learned, read = (timed(code, path, options.runs) for code in (LEARN, READ))
                print(f"{rows:,} rows: learn {learned}; pyarrow {read}", flush=True)


if __name__ == "__main__":
    main()
