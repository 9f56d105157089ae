"""The error that `bn_batch` raises for input that it cannot use."""

from bn_batch.common.errors import InputError

__all__ = ["InputError"]
