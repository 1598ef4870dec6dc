"""What a sweep is after, and the order it puts trials in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import moocore

from aesweep.config.sweep_spec import Constraint
from aesweep.metrics import CODE_SIZE, Metric, Scores, describe


@dataclass(frozen=True)
class Goal:
    objectives: tuple[str, ...]
    constraints: tuple[Constraint, ...] = ()
    tolerance: float = 0.05
    metrics: dict[str, Metric] = field(default_factory=dict, compare=False, repr=False)
    """What the tasks' and the user's metrics mean, so that a stored sweep is read without their code."""

    needs_code: bool = True
    """Whether the trials are autoencoders, for which having no code is an unfair advantage."""

    choose_by: str | None = None
    """A metric that picks the winner, where the objectives only span a front."""

    def describe(self, key: str) -> Metric:
        return describe(key, self.metrics)

    @property
    def keys(self) -> tuple[str, ...]:
        """Everything that a trial must report."""
        keys = [*self.objectives, self.choose_by, *(each.key for each in self.constraints)]
        return tuple(dict.fromkeys(filter(None, keys)))

    @property
    def deciding(self) -> Goal:
        """The goal whose objectives put the finalists in order."""
        return (
            replace(self, objectives=(self.choose_by,), tolerance=0, choose_by=None)
            if self.choose_by
            else self
        )

    def costs(self, scores: Scores) -> list[float]:
        """The objectives, turned so that lower is better."""
        return [self.describe(key).cost(scores[key]) for key in self.objectives]

    def violation(self, scores: Scores) -> float:
        return sum(max(0.0, each.excess(scores)) for each in self.constraints)

    def infeasibility(self, scores: Scores) -> tuple[bool, float]:
        """What ranks a trial last whatever its objectives: a bypassed code, then a broken constraint.

        A network with no code size copies a clean input for free, so it competes on denoising only.
        """
        bypassed = self.needs_code and CODE_SIZE not in scores
        unfair = bypassed and not all(self.describe(key).denoising for key in self.objectives)
        return unfair, self.violation(scores)

    def leaders(self, scores: Sequence[Scores], count: int) -> list[int]:
        """Indices of the best `count`: the winner by `rule`, then the winner among the rest, and so on."""
        if self.choose_by:
            return self.deciding.leaders(scores, count)
        left = {n: (self.infeasibility(each), self.costs(each)) for n, each in enumerate(scores)}
        order: list[int] = []
        while left and len(order) < count:
            least = min(infeasibility for infeasibility, _ in left.values())
            eligible = {n: costs for n, (infeasibility, costs) in left.items() if infeasibility == least}
            best = min(costs[0] for costs in eligible.values())
            near = [n for n, costs in eligible.items() if costs[0] <= best + self.tolerance * abs(best)]
            order.append(
                min(near, key=lambda n: (eligible[n][1:], eligible[n][0], scores[n].get("val/mse", 0)))
            )
            del left[order[-1]]
        return order

    def layers(self, scores: Sequence[Scores]) -> list[int]:
        """Each one's Pareto layer, 0 on the front. Infeasible ones lie behind all others."""
        infeasibilities = [self.infeasibility(each) for each in scores]
        layers, offset = [0] * len(scores), 0
        groups: dict[tuple[bool, float], list[int]] = {
            infeasibility: [] for infeasibility in sorted(infeasibilities)
        }
        for n, infeasibility in enumerate(infeasibilities):
            groups[infeasibility].append(n)
        for members in groups.values():
            # moocore takes two objectives or more, and a constant one changes nothing.
            ranks = moocore.pareto_rank(
                [[*self.costs(scores[n]), 0.0][: max(2, len(self.objectives))] for n in members]
            )
            for n, rank in zip(members, ranks - ranks.min(), strict=True):
                layers[n] = offset + int(rank)
            offset = 1 + max(layers[n] for n in members)
        return layers

    @property
    def rule(self) -> str:
        """How the winner is chosen, in words."""
        if self.choose_by:
            return self.deciding.rule
        first, *others = (
            f"{'highest' if self.describe(k).maximize else 'lowest'} {k}" for k in self.objectives
        )
        near = f"within {self.tolerance * 100:g}% of the" if self.tolerance else "among those with the"
        rule = f"{', then '.join(others)} {near} {first}" if others else first
        return rule + (f", given {' and '.join(map(str, self.constraints))}" if self.constraints else "")
