"""The families of candidates, by name."""

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.bias.parts import Clauses, Pairs, Part
from stream_acq.bias.vocabulary import RELATIONS, Vocabulary
from stream_acq.problem import Problem


def build_bias(problem: Problem) -> Bias:
    words = Vocabulary(problem)
    cells = np.arange(len(problem.cells))
    parts: list[Part] = []
    for table in problem.bias or ({"family": "compare"},):
        if table["family"] == "compare":
            tests = np.array([words.test(relation) for relation in table.get("relations", RELATIONS)])
            parts.append(Pairs("compare", cells, tests))
        else:
            literals = [[words.literal(words.test("==", v), c, words.zero) for v in (1, 0)] for c in cells]
            parts.append(Clauses("clause", np.array(literals), table.get("arity", 3)))
    return Bias(words, parts)
