"""The problem of a topic that has no problem file.

Shard 0 infers it, and the other shards take it from there. While the topic is small it is inferred again as
records come. If that gives a better problem, the topic is read again under a new epoch.
"""

import gzip
import logging
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec
from kafka import TopicPartition

from bn_batch.common.errors import InputError
from stream_acq.examples.registry import RegistryRefusal
from stream_acq.problem import Problem, problem_from_dict, problem_to_dict
from stream_acq.sequential.engine import Engine
from stream_acq.service.claim import last_checkpoint
from stream_acq.service.decoding import Decoding
from stream_acq.service.entries import Entry
from stream_acq.service.excerpts import RECORDS, Excerpt, spans_of, take_excerpt
from stream_acq.service.manifest import Inference
from stream_acq.service.sparing import Sparing
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Start, Topics, first_offsets

_PAUSE, _LONGEST_WAIT, _LOOK_EVERY = 1.0, 5.0, 0.25  # seconds, for the first records
_FOLLOW_EVERY = 5.0  # seconds
_GROWTH = 0.25  # of the topic, from one inference to the next
_FEW_EXAMPLES, _MANY_TIMES = 256, 4  # domains seen in so few are replaced, once there are so many times more
_MOST_LOGGED = 200  # variables
log = logging.getLogger(__name__)


class InferredProblem(msgspec.Struct):
    problem: dict[str, Any]
    inference: Inference


def announcement(state: State) -> bytes | None:
    """What shard 0 tells the others."""
    manifest = state.manifest
    if manifest.inference is None or manifest.shard[0] or manifest.shard[1] == 1:
        return None
    return gzip.compress(msgspec.json.encode(InferredProblem(manifest.problem, manifest.inference)))


class Inferrer:
    """The inspector is its own, because another thread uses the intake's."""

    def __init__(self, state: State, inspector: Inspector, topics: Topics, decoding: Decoding) -> None:
        self._state, self._inspector, self._topics, self._decoding = state, inspector, topics, decoding
        self._leads = state.manifest.shard[0] == 0
        self._follow_at, self._followed = 0.0, -1
        self._tell = Sparing(log)

    @property
    def _inference(self) -> Inference:
        assert self._state.manifest.inference
        return self._state.manifest.inference

    def first(self, start: Start, idle: Callable[[float], None]) -> InferredProblem:
        """Wait for a problem, by calling `idle` with the seconds."""
        manifest, topic = self._state.manifest, self._topics.examples
        if not self._leads:
            log.info("Waiting for shard 0 to infer the problem.")
            while not (inferred := self._of_shard_0()):
                idle(_PAUSE)
            return inferred
        if manifest.examples_topic != topic or self._inference.start is None:
            offsets = first_offsets(spans_of(self._inspector, topic), start)
            self._state.amend(examples_topic=topic, inference=Inference(start=offsets))
        log.info("Inferring the problem from the records of %s, once there are some.", topic)
        return self._of_first_records(idle)

    def before(self, entry: Entry) -> InferredProblem | None:
        """The problem to change to, before this entry is counted or its bad records are given up on."""
        inference = self._inference
        if not self._leads:
            return self._of_shard_0() if time.monotonic() >= self._follow_at else None
        if (self._decoding.label, self._decoding.ignore) != (inference.label, inference.ignore):
            return self._with_other_options()
        if inference.is_final or inference.start is None or not entry.cursors:
            return None
        ends, cursors = inference.sampled, self._state.journal.cursors() | dict(entry.cursors)
        unseen = sum(max(0, cursor.next - ends.get(p, 0)) for p, cursor in cursors.items())
        refused = any(letter.offset >= ends.get(letter.partition, 0) for letter in entry.dead_letters)
        if not refused and unseen <= _GROWTH * inference.records:
            return None
        excerpt = take_excerpt(self._inspector, self._topics.examples)
        old = self._decoding.decoder(self._state.problem)(excerpt.records)
        try:
            inferred, errors = self._inferred(excerpt)
        except RegistryRefusal:
            raise
        except InputError as error:
            self._tell("The problem stays as it is, since inferring it again fails: %s", error)
        else:
            if self._is_better(inferred, len(old.errors) - errors):
                return inferred
        self._state.amend(inference=self._after(excerpt, len(old.examples.labels), inference.examples))
        return None

    def adopt(self, inferred: InferredProblem) -> None:
        spans = spans_of(self._inspector, self._topics.examples)
        self._state.start_over(inferred.problem, inferred.inference, spans)
        variables = inferred.problem["variables"]
        lines = [f"  {name!r}: {entry!r:.200}" for name, entry in islice(variables.items(), _MOST_LOGGED)]
        log.info(
            "Inferred %d variable(s) from %d example(s); `stream-acq init --state %s` prints them.\n%s",
            *(len(variables), inferred.inference.examples, self._state.folder, "\n".join(lines)),
        )
        self._state.new_engine().warm_up()

    def _of_first_records(self, idle: Callable[[float], None]) -> InferredProblem:
        size = tried = 0
        began = changed = time.monotonic()
        while True:
            spans = spans_of(self._inspector, self._topics.examples).values()
            now, latest = time.monotonic(), sum(span.stop for span in spans)
            if latest != size:
                began, changed, size = began if size > tried else now, now, latest
            enough = sum(map(len, spans)) >= RECORDS
            if size != tried and (enough or now - changed >= _PAUSE or now - began >= _LONGEST_WAIT):
                tried, excerpt = size, take_excerpt(self._inspector, self._topics.examples)
                try:
                    if excerpt.records:
                        return self._inferred(excerpt)[0]
                except _TooLittle as error:
                    self._tell("Waiting for more records: %s", error)
            idle(_LOOK_EVERY)

    def _with_other_options(self) -> InferredProblem:
        excerpt, old = take_excerpt(self._inspector, self._topics.examples), self._inference
        if old.start is None or any(span.start > old.start.get(p, 0) for p, span in excerpt.spans.items()):
            given = " ".join(
                [f"--label {old.label}"] * bool(old.label) + [f"--ignore {f}" for f in old.ignore]
            )
            raise InputError(
                f"the problem in {self._state.folder} was inferred with {given or 'no --label or --ignore'}, "
                f"and {self._topics.examples} no longer holds all its records. Go back to that, or start "
                "afresh: run `stream-acq relearn` on an empty folder"
            )
        return self._inferred(excerpt)[0]

    def _inferred(self, excerpt: Excerpt) -> tuple[InferredProblem, int]:
        """And how many of the records it cannot read."""
        topic = self._topics.examples
        try:
            problem = self._decoding.infer(topic.removesuffix(".examples"), excerpt.records)
            decoded = self._decoding.decoder(problem)(excerpt.records)
            if not decoded.counts.any():
                raise InputError(decoded.errors[0][1])
        except RegistryRefusal:
            raise
        except InputError as error:
            raise unreadable(topic, error) from None
        inference = self._after(excerpt, len(decoded.examples.labels), len(decoded.examples.labels))
        try:
            Engine(problem, shard=self._state.manifest.shard)
        except InputError as error:
            raise error if inference.is_final else _TooLittle(str(error)) from None
        return InferredProblem(problem_to_dict(problem), inference), len(decoded.errors)

    def _after(self, excerpt: Excerpt, examples: int, basis: int) -> Inference:
        return Inference(
            label=self._decoding.label,
            ignore=self._decoding.ignore,
            start=self._inference.start,
            examples=basis,
            sampled=excerpt.ends,
            records=len(excerpt.records),
            is_final=not excerpt.is_whole or examples >= RECORDS,
        )

    def _is_better(self, inferred: InferredProblem, more_read: int) -> bool:
        old, new, basis = self._state.problem, problem_from_dict(inferred.problem), self._inference.examples
        if more_read or old == new:
            return more_read > 0
        if inferred.inference.examples <= basis:  # the earlier records have expired
            return False
        outgrown = basis < _FEW_EXAMPLES and inferred.inference.examples >= _MANY_TIMES * basis
        return outgrown or _outline(old) != _outline(new)

    def _of_shard_0(self) -> InferredProblem | None:
        self._follow_at = time.monotonic() + _FOLLOW_EVERY
        where = TopicPartition(self._topics.checkpoints, 0)
        known = last_checkpoint(self._inspector, where)
        if known is None or known.problem_at == self._followed:
            return None
        if known.problem_at is None:
            if self._state.manifest.awaits_problem:
                raise InputError(f"shard 0 of {self._topics.events} has a problem file: give it as --problem")
            return None
        if (record := self._inspector.record_at(where, known.problem_at)) is None:
            return None  # a later one has just replaced it
        self._followed = known.problem_at
        inferred = msgspec.json.decode(gzip.decompress(record.value), type=InferredProblem)
        new, old = inferred.inference, self._inference
        same = (inferred.problem, new.label, new.ignore) == (
            self._state.manifest.problem,
            old.label,
            old.ignore,
        )
        return None if same else inferred


class _TooLittle(InputError):
    """The records can be read, but are too few or too alike to give a bias."""


def unreadable(topic: str, cause: object) -> InputError:
    return InputError(f"no example can be read from {topic}: {cause}")


def _outline(problem: Problem) -> set[tuple[object, ...]]:
    return {(v.name, v.kind, v.shape, v.day_first) for v in problem.variables}
