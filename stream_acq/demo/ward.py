"""A ward's rosters, through the service's own loop. Every figure is read from what the loop has done."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stream_acq.demo.narrator import Narrator
from stream_acq.demo.rehearsal import rehearsing
from stream_acq.examples.value import Examples
from stream_acq.expression import Parser
from stream_acq.generators import benchmark
from stream_acq.generators.roster import DAYS, NURSES, SHIFTS
from stream_acq.model import Model
from stream_acq.model.description import counted
from stream_acq.model.summary import shortened, summarise
from stream_acq.sequential.events import Event
from stream_acq.service.entries import Entry
from stream_acq.service.loop import Loop, Step
from stream_acq.service.networks import NetworkOptions, run_network
from stream_acq.service.state import State

_POLL, _TALLY_EVERY = 100, 1000  # examples
_SHOWN_PER_RULE = 2
_DROPPED = "two-nights-at-most"
_NETWORK = NetworkOptions(method="scip", examples=800, time_limit=20)


def tell(narrator: Narrator, folder: Path, seed: int) -> None:
    with rehearsing() as rehearsal, State.for_learning(folder, benchmark("roster").problem) as state:
        story = _Story(narrator, state, seed)
        story.rules_appear()
        story.a_label_is_wrong()
        story.a_rule_changes()
        _prove_a_network(narrator, folder, rehearsal)


class _Story:
    def __init__(self, narrator: Narrator, state: State, seed: int) -> None:
        self._narrator, self._ward = narrator, benchmark("roster")
        self._loop = Loop(state.caught_up(), state)
        self._engine, self._parser = self._loop.learning.engine, Parser(state.problem)
        self._seeds = iter(range(3 * seed, 3 * seed + 3))
        # The generator's own rules serve only as captions. The learner never sees them.
        self._captions = {text: name for name, texts in self._ward.rules.items() for text in texts}
        self._shown: Counter[tuple[str, str]] = Counter()
        self._retractions: list[Event] = []

    def rules_appear(self) -> None:
        narrator = self._narrator
        rows, labels = self._ward.examples(4000, seed=next(self._seeds))
        narrator.chapter(
            "1. Rules appear",
            f"A ward has {NURSES} nurses and no written rules. Weekly rosters arrive, each approved or "
            "refused with no reason given. In shift[nurse,day], this one was approved:",
        )
        for nurse, week in enumerate(rows[labels][0].reshape(NURSES, DAYS)):
            narrator.aside(f"nurse {nurse}   " + " ".join(f"{SHIFTS[shift]:<6}" for shift in week).rstrip())
        narrator.say(
            f"The service tests {self._engine.bias.size:,} candidate rules at once, and decides each when "
            "its evidence suffices. The first decisions of each kind:"
        )
        self._feed(rows, labels)
        narrator.say("The model now, provisional rules included:")
        narrator.show(self._summary())

    def a_label_is_wrong(self) -> None:
        narrator, before = self._narrator, self._summary()
        rows, labels = self._ward.examples(1000, seed=next(self._seeds))
        slip = int(np.flatnonzero(~labels)[50])
        labels[slip] = True
        example = self._engine.examples + slip
        narrator.chapter(
            "2. A wrong label",
            f"Roster #{example} is approved by mistake. A learner that trusted every label would lose each "
            "rule that it breaks, for good.",
        )
        retracted = self._feed(rows, labels)
        for suspect in self._engine.findings().suspects:
            verdict = "approved" if suspect.solution else "refused"
            broken = counted(suspect.violated, "learned constraint")
            narrator.decision(suspect.example, "suspect", f"{verdict}, though it breaks {broken}")
        self._conclude(f"{counted(len(retracted), 'retraction')}.", before)

    def a_rule_changes(self) -> None:
        narrator, before, start = self._narrator, self._summary(), self._engine.examples
        narrator.chapter(
            "3. A rule changes",
            f"From roster #{start} a nurse may work more than two nights. The service is not told.",
        )
        retracted = self._feed(*self._ward.without(_DROPPED).examples(2000, seed=next(self._seeds)))
        delays = [(event.example or 0) - start + 1 for event in retracted]
        within = f", within {max(delays):,} rosters of the change" if delays else ""
        self._conclude(f"{counted(len(retracted), 'retraction')}{within}.", before)

    def _feed(self, rows: np.ndarray, labels: np.ndarray) -> list[Event]:
        """Returns the retractions."""

        def polls() -> Iterator[Entry]:
            for start in range(0, len(labels), _POLL):
                yield Entry(Examples(rows[start : start + _POLL], labels[start : start + _POLL]))
                self._narrator.pause(0.05)

        self._retractions = []
        self._loop.run(polls(), self._publish)
        self._loop.snapshot()
        return self._retractions

    def _publish(self, step: Step) -> None:
        for event in step.events.of_type("accept", "retract"):
            text = event.constraint or ""
            caption = self._captions.get(text, "")
            self._shown[event.type, caption] += 1
            if event.type == "retract":
                self._retractions.append(event)
            elif not caption or self._shown[event.type, caption] > _SHOWN_PER_RULE:
                continue
            (short,) = shortened([self._parser.parse(text)], self._engine.problem)
            self._narrator.decision(event.example or 0, event.type, short, caption.replace("-", " "))
        if self._engine.examples % _TALLY_EVERY == 0:
            now = self._engine.progress()
            self._narrator.aside(
                f"{self._engine.examples:,} rosters: {now.accepted} accepted, {now.provisional} provisional, "
                f"{now.rejected:,} rejected, {now.open:,} open"
            )

    def _summary(self) -> list[str]:
        model = Model(self._engine.problem, self._engine.findings())
        return [line.text for line in summarise(model.compact_expressions, model.problem)]

    def _conclude(self, outcome: str, before: list[str]) -> None:
        after = self._summary()
        changes = [f"lost    {line}" for line in before if line not in after]
        changes += [f"gained  {line}" for line in after if line not in before]
        self._narrator.say(f"{outcome} The model {'has changed:' if changes else 'is unchanged.'}")
        self._narrator.show(changes)


def _prove_a_network(narrator: Narrator, folder: Path, rehearsal: subprocess.Popen[bytes]) -> None:
    narrator.chapter(
        "4. A network, with a proof",
        "Rules say what is allowed; a Bayesian network says which shifts depend on which. SCIP searches all "
        f"networks on the {NURSES * DAYS} shifts by branch-price-and-cut, for the approved rosters among the "
        f"latest {_NETWORK.examples}.",
    )
    try:
        rehearsal.wait(3)
    except subprocess.TimeoutExpired:
        narrator.aside("The solver's kernels are still compiling. Only the first run waits for them.")
        rehearsal.wait()
    network, result = run_network(folder, _NETWORK)
    strongest = sorted(network.arcs, key=lambda arc: -(arc.strength or 0))[:4]
    narrator.show(f"{arc.parent} {'->' if arc.decided else '--'} {arc.child}" for arc in strongest)
    work = result.counters
    narrator.aside(f"the strongest of {counted(len(network.arcs), 'arc')}; -- could point either way")
    narrator.aside(
        f"{work.families_priced:,} parent sets priced in, {work.cuts:,} cuts, {network.seconds:.1f} seconds"
    )
    verdict = (
        "Proved optimal: no network scores higher."
        if network.status == "optimal"
        else "The time limit came before a proof."
    )
    narrator.say(f"{verdict} Score {network.score:,.1f} ({network.score_name}), bound {network.bound:,.1f}.")
