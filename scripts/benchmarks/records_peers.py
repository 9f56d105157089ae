"""tdda and Desbordante on the files that records.py made. Run it with a Python that has them and pandas."""

import json
import sys
import time
from pathlib import Path

import desbordante
import pandas as pd
from tdda.constraints import detect_df, discover_df


def dependencies(path: Path) -> tuple[int, float]:
    started, search = time.process_time(), desbordante.fd.algorithms.Default()
    search.load_data(table=(str(path), ",", True))
    search.execute()
    return len(search.get_fds()), time.process_time() - started


def main(folder: Path) -> None:
    constraints = json.loads(discover_df(pd.read_csv(folder / "early.csv"), verbose=False).to_json())
    flagged = {}
    for path in folder.glob("later*.csv"):
        failures = detect_df(pd.read_csv(path), constraints).detected()
        flagged[path.stem] = [] if failures is None else failures.index.tolist()
    # Unrelated columns have so many dependencies by chance that all their rows would take minutes.
    pd.read_csv(folder / "shuffled.csv", nrows=2000).to_csv(folder / "few.csv", index=False)
    found = {name: dependencies(folder / f"{name}.csv") for name in ("early", "few")}
    (folder / "peers.json").write_text(json.dumps({"tdda": flagged, "desbordante": found}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
