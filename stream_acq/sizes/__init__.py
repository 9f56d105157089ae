"""Rules on whole arrays: learned from a handful of solutions, and written so that they hold at any size."""
