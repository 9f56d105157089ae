"""The sequential tests: arrays of examples in, events out."""
