"""Small problems, and their candidates as text."""

import math

import numpy as np

from stream_acq.bias.families import build_bias
from stream_acq.problem import Problem, Variable

SHIFTS = ("off", "day", "night")


def integers(name, low, high, *shape):
    return Variable(name, "int", low, high, shape)


def booleans(name, *shape):
    return Variable(name, "bool", 0, 1, shape)


def categories(name, values, *shape):
    return Variable(name, "category", 0, len(values) - 1, shape, tuple(values))


def reals(name, *shape, low=-math.inf, high=math.inf):
    return Variable(name, "real", low, high, shape)


def bias_of(variables, family=None, /, **options):
    tables = ({"family": family, **options},) if family else ()
    return build_bias(Problem("test", tuple(variables), tables))


def texts(bias, indices=None):
    return [text for text, *_ in bias.describe(np.arange(bias.size) if indices is None else indices)]


def candidates(variables, family=None, /, **options):
    return texts(bias_of(variables, family, **options))


def patterns(variables, family=None, /, **options):
    bias = bias_of(variables, family, **options)
    names = np.array(texts(bias), object)
    firsts, table = bias.patterns
    return [set(names[firsts[start:stop] + offset]) for start, stop, offset in table]
