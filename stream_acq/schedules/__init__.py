"""Rosters, seasons and timetables: a whole table of assignments is one example."""
