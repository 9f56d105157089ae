"""What was learned, as something to read, check against, solve and export."""

from stream_acq.model.model import Model

__all__ = ["Model"]
