"""Pins the bias and the rule, so that a stored state is never continued under others."""

import hashlib

import numpy as np

from stream_acq.sequential.rule import SequentialRule

_SNAPSHOT_LAYOUT = 2
_SAMPLED = 4096


def signature_of(rule: SequentialRule) -> str:
    bias, tables = rule.screen.bias, rule.screen.tables
    vocabulary, test = bias.vocabulary, bias.vocabulary.problem.test
    sample = bias.codes(np.linspace(0, bias.size, _SAMPLED, endpoint=False).astype(np.int64)[: bias.size])
    computed = [term.text for term in vocabulary.computed]
    digest = hashlib.sha256(repr((_SNAPSHOT_LAYOUT, test, vocabulary.tests, computed)).encode())
    for table in (tables.terms, tables.members, tables.literals, bias.starts, sample):
        digest.update(table.tobytes())
    return f"{test.rule}-{rule.revision}-{digest.hexdigest()[:16]}"
