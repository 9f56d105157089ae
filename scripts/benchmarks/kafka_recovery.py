"""Resident memory, and the time from a start after kill -9 to readiness, as a Sudoku stream ages."""

import argparse
import re
import time

from kafka_setup import RULES, kafka, new_stream, send_sudoku


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--rule", choices=RULES, default="auto")
    options = parser.parse_args()
    print("| Examples | Resident, MB | Journal, MB | Replayed | Ready after, s |\n|---|---|---|---|---|")
    with kafka() as bootstrap:
        for count in options.examples:
            with new_stream(bootstrap, RULES[options.rule]) as stream:
                send_sudoku(stream, count, packed=True)
                first = stream.serve().counted(count)
                sizes = map(first.metric, ("process_resident_memory_bytes", "stream_acq_journal_bytes"))
                memory, journal = (size / 1e6 for size in sizes)
                first.kill()
                started = time.perf_counter()
                second = stream.serve().ready()
                seconds = time.perf_counter() - started
                replayed = int(re.search(r"after replaying (\d+)", second.counted(count).log)[1])
                print(
                    f"| {count:,} | {memory:.0f} | {journal:.0f} | {replayed:,} | {seconds:.1f} |", flush=True
                )


if __name__ == "__main__":
    main()
