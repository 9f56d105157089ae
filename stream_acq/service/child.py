"""The process that runs one periodic job: `python -m stream_acq.service.child JOB STATE [OPTIONS]`."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from bn_batch.common.errors import InputError
from stream_acq.service.errors import RunError


def main(job: str, folder: str, options: str = "{}") -> None:
    # Before the heavy imports, and before any thread starts: threads inherit the priority.
    if sys.platform != "win32":
        os.nice(10)
    with suppress(OSError):  # if memory runs out, Linux should end this process and not the service
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    logging.basicConfig(format=f"{job}: %(message)s")
    try:
        if job == "model":
            sys.stdout.buffer.write(_model_record(Path(folder)))
        else:
            _learn_network(Path(folder), options)
    except (InputError, RunError) as error:
        sys.exit(f"{job}: {error}")


def _model_record(folder: Path) -> bytes:
    from bn_batch.common.compiling import announcing_compiles
    from stream_acq.service.learners import model_of
    from stream_acq.service.messages import ModelRecord
    from stream_acq.service.state import read_engine

    with announcing_compiles(logging.info):
        engine = read_engine(folder)
        model = model_of(engine).to_dict()
    place = {"shard": engine.shard[0], "shards": engine.shard[1], "epoch": engine.epoch, "seq": engine.seq}
    return msgspec.json.encode(model | msgspec.to_builtins(msgspec.convert(model | place, ModelRecord)))


def _learn_network(folder: Path, options: str) -> None:
    from stream_acq.service.network_rows import TooFewExamples
    from stream_acq.service.networks import NetworkOptions, run_network

    try:
        run_network(folder, msgspec.json.decode(options, type=NetworkOptions))
    except TooFewExamples as error:
        logging.warning("%s", error)


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
