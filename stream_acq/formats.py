"""The forms in which a model can be written. They stand apart, so that `--help` loads no model."""

FORMATS = ("text", "json", "cpmpy", "minizinc", "dimacs", "sql")
DIALECTS = ("duckdb", "postgres", "spark", "databricks", "snowflake", "bigquery", "trino")
