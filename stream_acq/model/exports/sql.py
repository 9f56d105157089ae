"""One query that lists the rows of a table that break a rule, each with the rules that it breaks.

It reads the table once. Numbers are doubles and a missing value is NULL, so it agrees with `check`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from typing import Any

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import GAPS, TRUTH, tidy
from stream_acq.expression import Expression, Parser, tree
from stream_acq.expression.printing import printable
from stream_acq.expression.tree import Node
from stream_acq.formats import DIALECTS
from stream_acq.model.across import Lookup
from stream_acq.model.checking import law_texts
from stream_acq.model.summary import shortened
from stream_acq.problem import Cell, Problem
from stream_acq.problem.values import SECOND, UNITS

Sql = Any  # a sqlglot expression

_SOURCE = "t"
_LONGEST_CHAIN = 64  # engines limit how deep an expression may nest
_OPERATORS = {"<": exp.LT, "<=": exp.LTE, "==": exp.EQ, "!=": exp.NEQ, ">=": exp.GTE, ">": exp.GT}
_OPERATORS |= {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "and": exp.And, "or": exp.Or}
_TRUTH_WORDS = {n: [f"{n}", f"{n}.0", *(word for word in TRUTH if TRUTH[word] == n)] for n in (1, 0)}
_SNIFFED = {"true": ("t", "true", "yes"), "false": ("f", "false", "no")}
# Terminals act on control characters, and Spark puts a setting in place of ${name}, even within quotes.
_UNSAFE = re.compile(r"([\x00-\x1f\x7f-\x9f]|\$(?=\{))")


def export(
    problem: Problem,
    constraints: Sequence[Expression],
    lookups: Mapping[str, Lookup],
    table: list[str],
    dialect: str,
) -> Iterator[str]:
    """`table` is a name, perhaps after those of its catalogue and schema."""
    if dialect not in DIALECTS:
        raise InputError(f"unknown dialect {dialect!r}: choose from {', '.join(DIALECTS)}")
    query = _Query(problem, lookups, dialect)
    rules = [*constraints, *map(Parser(problem).parse, law_texts(problem))]
    mentions = [
        exp.case()
        .when(query.broken(rule), _text(f"{printable(text)}; "), copy=False)
        .else_(_text(""), copy=False)
        for rule, text in zip(rules, shortened(rules, problem), strict=True)
    ]
    violated = query.new_name("violated")
    inner = exp.Select(expressions=[_chain(exp.DPipe, mentions or [_text("")]).as_(violated, copy=False)])
    inner = inner.select(exp.column(exp.Star(), _SOURCE), copy=False).from_(query.source(table), copy=False)
    inner.set("joins", query.joins)
    outer = exp.select("*").from_(inner.subquery("checked", copy=False), copy=False)
    outer = outer.where(exp.column(violated).neq(_text("")), copy=False)
    yield "-- The rows that break a rule of the model that stream-acq learned."
    yield from (f"-- {note}" for note in query.notes)
    try:
        yield outer.sql(
            dialect, copy=False, pretty=True, max_text_width=1000, unsupported_level=ErrorLevel.RAISE
        )
    except SqlglotError as error:
        raise InputError(f"this model cannot be written for {dialect}: {error}") from None


class _Query:
    def __init__(self, problem: Problem, lookups: Mapping[str, Lookup], dialect: str) -> None:
        self._cells, self._lookups, self._dialect = problem.cells, lookups, dialect
        self._for_spark = dialect in ("spark", "databricks")
        self._order: str | None = None  # the column that numbers the rows, once a key needs it
        self.joins: list[Sql] = []
        self.notes: list[str] = []

    def new_name(self, wanted: str) -> str:
        taken = {cell.name.casefold() for cell in self._cells}
        return next(name for n in count() if (name := wanted + "_" * n) not in taken)

    def source(self, table: list[str]) -> Sql:
        *folders, name = map(self._identifier, table)
        source = exp.Table(this=name, **dict(zip(("db", "catalog"), reversed(folders), strict=False)))
        if not self._order:
            return source.as_(_SOURCE)
        place = (
            exp.func("MONOTONICALLY_INCREASING_ID") if self._for_spark else exp.Window(this=exp.RowNumber())
        )
        return exp.select(place.as_(self._order), "*").from_(source).subquery(_SOURCE)

    def broken(self, rule: Expression) -> Sql:
        root, cells = rule.form.tree, [self._cells[cell] for cell in rule.cells]
        if root.op == "decides":
            return self._looked_up(rule.text, cells)
        if root.op == "unique":
            self._order = self.new_name("row_order")
            order = exp.Order(expressions=[exp.Ordered(this=exp.column(self._order, _SOURCE))])
            turn = exp.Window(this=exp.RowNumber(), partition_by=[*map(self._value, cells)], order=order)
            return exp.and_(turn > 1, *(self._value(cell).is_(exp.null()).not_() for cell in cells))
        return self._condition(tree.negation(root), cells)

    def _looked_up(self, text: str, cells: list[Cell]) -> Sql:
        lookup, name = self._lookups[text], f"lookup_{len(self.joins) + 1}"
        if unknown := len(lookup) - len(lookup.spelt):
            self.notes.append(
                f"Left out of {text!a}: {unknown:,} entries that the model holds only as hashes."
            )
        if not lookup.spelt:
            return exp.false()
        columns = [f"c{place}" for place in range(len(cells))]
        entries = [exp.Tuple(expressions=[*map(_literal, entry)]) for entry in lookup.spelt]
        *keys, value = (
            self._value(cell).eq(exp.column(c, name)) for cell, c in zip(cells, columns, strict=True)
        )
        values = exp.Values(expressions=entries)
        values.set(
            "alias", exp.TableAlias(this=exp.to_identifier(name), columns=[*map(exp.to_identifier, columns)])
        )
        self.joins.append(exp.Join(this=values, side="LEFT", on=exp.and_(*keys)))
        return value.not_()

    def _condition(self, node: Node, cells: list[Cell]) -> Sql:
        def operand(part: Node) -> Sql:
            return _grouped(self._number(part, cells))

        match node.op:
            case "constant":
                return exp.Boolean(this=node.value)
            case "cell":
                return exp.EQ(this=self._value(cells[node.value]), expression=_literal(1))
            case "not":
                return exp.Not(this=exp.Paren(this=self._condition(node.args[0], cells)))
            case "and" | "or":
                return _chain(
                    _OPERATORS[node.op], [_grouped(self._condition(part, cells)) for part in node.args]
                )
            case "missing":
                return exp.Is(this=operand(node.args[0]), expression=exp.null())
            case "in":
                return exp.In(this=operand(node.args[0]), expressions=[*map(operand, node.args[1:])])
            case "alldifferent":
                return self._condition(tree.in_pairs(node), cells)
        return _chain(_OPERATORS[node.op], [*map(operand, node.args)])

    def _number(self, node: Node, cells: list[Cell]) -> Sql:
        """Or a text."""
        if node.op == "constant":
            return _literal(node.word if node.kind in ("category", "text") else node.value)
        if node.op == "cell":
            return self._value(cells[node.value])
        if node.kind == "bool":
            return _as_number(self._condition(node, cells))
        parts = [_grouped(self._number(part, cells)) for part in node.args]
        match node.op:
            case "word":
                return parts[0]
            case "abs":
                return exp.Abs(this=parts[0].unnest())
            case "count":
                return _chain(exp.Add, [_as_number(part.eq(parts[-1])) for part in parts[:-1]])
            case "min" | "max":
                # LEAST and GREATEST may pass over a NULL.
                known = _grouped(_chain(exp.Add, [part.copy() for part in parts])).is_(exp.null()).not_()
                extreme = (exp.Least if node.op == "min" else exp.Greatest)(
                    this=parts[0], expressions=parts[1:]
                )
                return exp.case().when(known, extreme)
            case "/" | "//" | "%":
                divisor = exp.Nullif(this=parts[1].copy(), expression=_literal(0))
                quotient = exp.Div(this=exp.cast(parts[0], "double"), expression=divisor, typed=True)
                whole = exp.Floor(this=quotient.copy())
                return {"/": quotient, "//": whole, "%": parts[0] - parts[1] * whole}[node.op]
        return _chain(_OPERATORS[node.op], parts)

    def _value(self, cell: Cell) -> Sql:
        """As `check` reads it, whether the table has the column as text or with a type."""
        variable, column = cell.variable, exp.column(self._identifier(cell.name), _SOURCE)
        if variable.is_time and self._for_spark:
            moment = exp.func("UNIX_MICROS", exp.cast(column, "timestamptz"))
            return _grouped(moment % UNITS["days"]) if variable.kind == "clock" else moment
        if variable.is_time:
            return exp.Round(this=exp.TimeToUnix(this=column) * SECOND)
        if variable.kind in ("int", "real"):
            cast = exp.Cast if self._dialect == "postgres" else exp.TryCast
            number = cast(
                this=column, to=exp.DataType.build("bigint" if variable.is_long else "double"), safe=True
            )
            if variable.is_long:
                return number
            return exp.Nullif(this=number, expression=exp.cast(_text("NaN"), "double"))
        text = exp.Trim(this=exp.cast(column, "text"))
        if variable.kind == "bool":
            yes, no = (exp.Lower(this=text.copy()).isin(*words) for words in _TRUTH_WORDS.values())
            return exp.case().when(yes, _literal(1)).when(no, _literal(0))
        gaps = sorted({"", *(GAPS if variable.inferred else ())} - variable.codes.keys())
        read = exp.case().when(text.isin(*gaps), exp.null())
        # An engine may have taken a column of t and f for Booleans.
        for truth, words in _SNIFFED.items():
            if listed := truth not in variable.codes and [
                v for w in words for v in variable.codes if v.lower() == w
            ]:
                read = read.when(text.eq(_text(truth)), _text(listed[0]))
        return read.else_(text)

    def _identifier(self, name: str) -> Sql:
        # Quotes do not keep these from having a meaning.
        special = ["${"] if self._for_spark else ["`", "\\", "."] if self._dialect == "bigquery" else []
        if not name or any(mark in name for mark in special) or _UNSAFE.search(name.replace("$", "")):
            raise InputError(f"the name {name!r} is not safe in {self._dialect}: rename the column or table")
        return exp.to_identifier(name, quoted=True)


def _as_number(condition: Sql) -> Sql:
    return exp.case().when(condition, _literal(1)).when(condition.not_(), _literal(0))


def _grouped(sql: Sql) -> Sql:
    return exp.Paren(this=sql) if isinstance(sql, exp.Binary | exp.Predicate | exp.Not) else sql


def _chain(operator: Callable[..., Sql], parts: list[Sql]) -> Sql:
    """From left to right, as `check` adds. Only a very long chain is grouped."""
    while len(parts) > _LONGEST_CHAIN:
        starts = range(0, len(parts), _LONGEST_CHAIN)
        parts = [_grouped(_chain(operator, parts[start : start + _LONGEST_CHAIN])) for start in starts]
    return reduce(lambda left, right: operator(this=left, expression=right), parts)


def _literal(value: float | str) -> Sql:
    if isinstance(value, str):
        return _text(tidy(value))
    digits = repr(int(value) if value == int(value) and abs(value) < 2**63 else value)
    # A long decimal might be rounded twice on its way to a double.
    return exp.Literal.number(
        f"{digits}e0" if len(digits) > 15 and "." in digits and "e" not in digits else digits
    )


def _text(text: str) -> Sql:
    parts = [
        exp.Chr(expressions=[exp.Literal.number(ord(part))]) if place % 2 else exp.Literal.string(part)
        for place, part in enumerate(_UNSAFE.split(text))
    ]
    return _grouped(_chain(exp.DPipe, parts))
