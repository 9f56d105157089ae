"""`check` against pandera with the same rules, as whole commands on a table repeated to a million rows.

PYTHON has pandera, pandas and Polars. It runs this file again, as `check_pandera.py BACKEND MODEL.json FILE`.
"""

import ast
import gzip
import json
import operator
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from startup import COMMAND, OUTPUT, in_turns, timed

ROWS = 1_000_000
SIGNS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Or: "or_", ast.And: "and_", ast.Eq: "eq"}
SIGNS |= {ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}


def column_check(rule: ast.expr, pa: Any) -> tuple[str, Any] | None:
    """pandera's own check, if it has one for this rule."""
    match rule:
        case ast.Compare(low, [ast.LtE(), ast.LtE()], [ast.Name(name), high]):
            return name, pa.Check.in_range(ast.literal_eval(low), ast.literal_eval(high))
        case ast.Compare(ast.Name(name), [ast.In()], [values]):
            return name, pa.Check.isin(ast.literal_eval(values))
        case ast.Compare(ast.Name(name), [sign], [ast.Constant(int() | float()) | ast.UnaryOp() as bound]):
            return name, getattr(pa.Check, SIGNS[type(sign)])(ast.literal_eval(bound))
    return None


def vectorised(rule: ast.expr, column: Callable[[str], Any], polars: bool) -> Any:
    """On pandas' Arrow columns or Polars' expressions, which count a missing value as `check` does."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return column(name)
            case ast.Compare(left, [ast.Is() | ast.IsNot() as sign]):
                missing = value(left).is_null() if polars else value(left).isna()
                return missing if isinstance(sign, ast.Is) else ~missing
            case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [values]):
                found = getattr(value(left), "is_in" if polars else "isin")(ast.literal_eval(values))
                return found if isinstance(sign, ast.In) else ~found
            case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right):
                return getattr(operator, SIGNS[type(sign)])(value(left), value(right))
            case ast.BoolOp(sign, values):
                return reduce(getattr(operator, SIGNS[type(sign)]), map(value, values))
        return ast.literal_eval(node)

    return value(rule).fill_null(True) if polars else value(rule).fillna(True)


def validate(backend: str, model_file: str, file: str) -> None:
    """Prints how many rows fail. A dependency is a join with its table."""
    model, polars = json.loads(Path(model_file).read_text()), backend == "polars"
    variables = model["problem"]["variables"]
    if polars:
        import pandera.polars as pa
        import polars as pl

        frame = pl.read_csv(file, null_values="NA", try_parse_dates=True)
    else:
        import pandas as pd
        import pandera.pandas as pa

        frame = pd.read_csv(file, engine="pyarrow", dtype_backend="pyarrow")
    own: dict[str, list] = {name: [] for name in variables}
    rules = [ast.parse(text, mode="eval").body for text in model["compact"] if "decides(" not in text]
    for number, dependency in enumerate(c for c in model["constraints"] if c["table"]):
        names = re.findall(r"\w+", dependency["constraint"])[1:]
        table = {}
        for name, codes in zip(names, zip(*dependency["table"], strict=True), strict=True):
            words = variables[name].get("values")
            items = [c if isinstance(c, str) else words[int(c)] if words else int(c) for c in codes]
            if variables[name].get("type") == "time":
                items = (
                    pl.Series(items).cast(frame[name].dtype)
                    if polars
                    else pd.to_datetime(items, unit="us", utc=True)
                )
            table[name if name != names[-1] else f"wanted_{number}"] = items
        if polars:
            frame = frame.join(pl.DataFrame(table), on=names[:-1], how="left")
        else:
            known = pd.DataFrame(table).astype(dict(zip(table, frame.dtypes[names], strict=True)))
            frame = frame.merge(known, on=names[:-1], how="left")
        rules.append(ast.parse(f"{names[-1]} == wanted_{number}", mode="eval").body)
    required, checks = {name for name in variables if f"{name} is not None" in model["compact"]}, []
    for rule in rules:
        if found := column_check(rule, pa):
            own[found[0]].append(found[1])
        elif ast.unparse(rule).removesuffix(" is not None") in required:
            continue
        elif polars:
            checks.append(pa.Check(lambda data, r=rule: data.lazyframe.select(vectorised(r, pl.col, True))))
        else:
            checks.append(pa.Check(lambda data, r=rule: vectorised(r, data.get, False), ignore_na=False))
    columns = {name: pa.Column(checks=own[name], nullable=name not in required) for name in variables}
    try:
        pa.DataFrameSchema(columns, checks=checks).validate(frame, lazy=True)
        print(0)
    except pa.errors.SchemaErrors as errors:
        print(len(set(errors.failure_cases["index"])))


def compare(table: str, python: str) -> None:
    header, *lines = gzip.decompress(Path(table).read_bytes()).splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        model, early, file = (Path(folder, name) for name in ("model.json", "early.csv", "rows.csv"))
        early.write_bytes(b"".join([header, *lines[: len(lines) * 7 // 10]]))
        file.write_bytes(b"".join([header, *(lines * (ROWS // len(lines) + 1))[:ROWS]]))
        model.write_bytes(subprocess.check_output([COMMAND, "learn", early, "--format", "json"]))
        commands = {"check": [COMMAND, "check", model, file]}
        commands |= {
            f"pandera, {name}": [python, __file__, name, model, file] for name in ("polars", "pandas")
        }
        for name, command in commands.items():  # which also caches their bytecode
            timed(*command, folder=Path(folder), statuses=(0, 1))
            print(f"{name}: {Path(folder, OUTPUT).read_text().splitlines()[-1]}", flush=True)
        runs = in_turns(commands.values(), Path(folder), 3, statuses=(0, 1))
        for name, run in zip(commands, runs, strict=True):
            print(f"{name}: {run}; {run.against(runs[0])}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit("usage: check_pandera.py TABLE.csv.gz PYTHON")
    (compare if len(sys.argv) == 3 else validate)(*sys.argv[1:])
