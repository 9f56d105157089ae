"""The story that `stream-acq demo` tells."""
