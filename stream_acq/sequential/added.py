"""Rules that the bias lacks: carried over as text, or fitted to the examples. Each judges rows itself."""

from collections.abc import Mapping, Sequence

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq import records
from stream_acq.bias.catalogue import Bias, Wording
from stream_acq.bias.vocabulary import CLAUSE
from stream_acq.expression import Parser
from stream_acq.problem import Problem
from stream_acq.records import Nominee
from stream_acq.records.proposal import Proposal
from stream_acq.sequential.simd import words_for
from stream_acq.sequential.stored import Block

CARRIED = "carried"  # the family of a rule that was carried over, and is in no other
_MOST_SEARCHED, _SEARCHED_AT_ONCE = 1 << 25, 1 << 18


def wording_of(nominee: Nominee, problem: Problem) -> Wording:
    relation = nominee.expression.form.tree.op if nominee.family == CARRIED else nominee.relation
    return nominee.text, nominee.family, relation, [problem.cells[cell].name for cell in nominee.cells]


def judged(nominees: Mapping[int, Nominee], block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The masks of the rows that violate and that try each; and `(example, index)` for each exception."""
    count, flags = len(block.rows), records.judge(list(nominees.values()), block.rows, block.labels)
    masks = np.zeros((2, len(nominees), words_for(count)), np.int64)
    masks.view(np.uint8)[::-1, :, : -(-count // 8)] = np.packbits(flags, axis=2, bitorder="little")
    broken = np.flatnonzero(masks[0].any(axis=1))
    places, examples = np.divmod(np.flatnonzero(flags[1, broken] & block.labels), count)
    indices = np.fromiter(nominees, np.int64)[broken[places]]
    return masks, np.column_stack([block.first_example + examples, indices])


def saved(nominees: Mapping[int, Nominee]) -> dict[str, np.ndarray]:
    return records.save(list(nominees.values())) | {"added": np.fromiter(nominees, np.int64)}


def loaded(problem: Problem, arrays: Mapping[str, np.ndarray]) -> dict[int, Nominee]:
    return dict(zip(arrays["added"].tolist(), records.load(problem, arrays), strict=True))


def resolved(bias: Bias, texts: Sequence[str]) -> tuple[np.ndarray, dict[int, Nominee]]:
    """The candidates that read as these texts, which kernels can test, and added rules for the others.

    A text that does not suit the problem is passed over.
    """
    problem, scopes = bias.vocabulary.problem, {}
    parser = Parser(problem)
    for text in texts:
        try:
            scopes[text] = parser.parse(text).cells
        except InputError:
            continue
    found = _searched(bias, scopes) if scopes and bias.size <= _MOST_SEARCHED else {}
    added = [
        records.revived(problem, text) or Nominee.of(problem, Proposal(text, CARRIED, 0))
        for text in scopes
        if text not in found
    ]
    indices = np.sort(np.fromiter(found.values(), np.int64))
    return indices, {bias.add(wording_of(nominee, problem)): nominee for nominee in added}


def _searched(bias: Bias, scopes: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    """Only candidates that may have one of the scopes are put into words."""
    vocabulary, rng = bias.vocabulary, np.random.default_rng(0)
    marks = np.bitwise_or.reduce(1 << rng.integers(63, size=(3, len(vocabulary.problem.cells))))

    def marks_of(groups: Sequence[Sequence[int]]) -> np.ndarray:
        return np.array([np.bitwise_or.reduce(marks[list(cells)]) for cells in groups], np.int64)

    terms, wanted = marks_of([term.cells for term in vocabulary.terms]), marks_of(list(scopes.values()))
    literals = np.array([terms[left] | terms[right] for _, left, right in vocabulary.literals], np.int64)
    table = np.concatenate([terms, literals])
    found: dict[str, int] = {}
    for start in range(0, bias.size, _SEARCHED_AT_ONCE):
        indices = np.arange(start, min(start + _SEARCHED_AT_ONCE, bias.size))
        codes = bias.codes(indices).T
        scope = np.bitwise_or.reduce(table[codes[1:] + len(terms) * (codes[0] == CLAUSE)])
        indices = indices[np.isin(scope, wanted)]
        named = zip(bias.describe(indices), indices.tolist(), strict=True)
        found = {text: index for (text, *_), index in named if text in scopes} | found
    return found
