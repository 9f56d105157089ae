"""What both commands share: errors, compiling, and the reading of tables."""
