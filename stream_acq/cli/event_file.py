"""The file of `learn --events`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bn_batch.common.errors import InputError
from bn_batch.common.replacing import replacing

if TYPE_CHECKING:
    from stream_acq.sequential.events import Events


@contextmanager
def event_writer(path: Path | None, inputs: tuple[Path | None, ...]) -> Iterator[Callable[[Events], None]]:
    """An earlier file of that name is replaced only once the run has succeeded."""
    import msgspec

    if path is None:
        yield lambda events: None
        return
    if str(path) == "-":
        raise InputError("--events cannot be -, since standard output carries the model; give a file's name")
    target = path.resolve()
    if any(
        target == other.resolve() or (path.exists() and other.exists() and path.samefile(other))
        for other in filter(None, inputs)
    ):
        raise InputError(f"--events {path} is also an input, and would be overwritten; choose another name")
    direct = path.exists() and not path.is_file()  # a pipe or a terminal
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("wb") if direct else replacing(target))
        except OSError as error:
            raise InputError(f"--events {path} cannot be written: {error.strerror}") from None
        encoder = msgspec.json.Encoder()
        yield lambda events: file.writelines(encoder.encode(event) + b"\n" for event in events)
