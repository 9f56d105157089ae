"""The stories that `stream-acq demo` tells."""
