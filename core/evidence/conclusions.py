"""What a scorecard found, as values and then in a few sentences."""

from dataclasses import dataclass
from itertools import groupby

import polars as pl

from regimes.core.evidence.evidence import Evidence
from regimes.core.evidence.measures import OUTCOMES, STATE


@dataclass(frozen=True)
class Effect:
    """A state after which an outcome is higher or lower than usual, beyond chance."""

    outcome: str
    side: Evidence
    label: str
    state: str


@dataclass(frozen=True)
class Conclusions:
    horizon: int
    states: int
    judged: int
    """How many of the states are common enough to judge."""
    effects: tuple[Effect, ...]

    def sentences(self) -> list[str]:
        if not self.judged:
            return ["There is too little history to judge any label, so there is no evidence either way."]
        rare = self.states - self.judged
        return [*map(self._about, OUTCOMES), *[f"Too rare to judge: {rare} of the {self.states} states."] * (rare > 0)]

    def _about(self, outcome: str) -> str:
        subject, found = f"the next {self.horizon} bars' {outcome}", [e for e in self.effects if e.outcome == outcome]
        if not found:
            return f"There is no evidence that any of the {self.judged} states judged says anything about {subject}."
        sides = []
        for side, effects in groupby(found, lambda effect: effect.side):
            by_label = groupby(effects, lambda effect: effect.label)
            names = (f"{label} ({', '.join(effect.state for effect in group)})" for label, group in by_label)
            sides.append(f"{side} than usual after {', '.join(names)}")
        listing = "; ".join(sides)
        return f"For {len(found)} of the {self.judged} states judged, {subject} differs beyond chance: {listing}."


def conclude(scores: pl.DataFrame, horizon: int) -> Conclusions:
    """`scores` come from `judge`, with each label's states together."""
    judged = scores.filter(pl.col("return_evidence") != Evidence.TOO_FEW.value)
    effects = (
        Effect(outcome, side, label, state)
        for outcome in OUTCOMES
        for side in (Evidence.HIGHER, Evidence.LOWER)
        for label, state in judged.filter(pl.col(f"{outcome}_evidence") == side.value).select(STATE).rows()
    )
    return Conclusions(horizon, len(scores), len(judged), tuple(effects))
