"""One self-contained HTML page about a state folder."""
