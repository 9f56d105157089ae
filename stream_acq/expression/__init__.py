"""The language of constraints: a part of Python that is parsed and never executed."""

from stream_acq.expression.parser import Expression, Form, Parser, parse

__all__ = ["Expression", "Form", "Parser", "parse"]
