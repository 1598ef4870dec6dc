"""What a sweep is after, and the order it puts trials in."""

from collections.abc import Sequence
from dataclasses import dataclass

from aesweep.config.sweep_spec import Constraint
from aesweep.metrics import CODE_SIZE, cost, describe

Scores = dict[str, float]


@dataclass(frozen=True)
class Goal:
    objectives: tuple[str, ...]
    constraints: tuple[Constraint, ...] = ()
    tolerance: float = 0.05

    @property
    def keys(self) -> tuple[str, ...]:
        """Everything that a trial must report."""
        return tuple(dict.fromkeys([*self.objectives, *(each.key for each in self.constraints)]))

    def costs(self, scores: Scores) -> list[float]:
        """The objectives, turned so that lower is better."""
        return [cost(key, scores[key]) for key in self.objectives]

    def violation(self, scores: Scores) -> float:
        return sum(max(0.0, each.excess(scores)) for each in self.constraints)

    def handicap(self, scores: Scores) -> tuple[bool, float]:
        """What ranks a trial last whatever its objectives: a bypassed code, then a broken constraint.

        A network with no code size copies a clean input for free, so it competes on denoising only.
        """
        unfair = CODE_SIZE not in scores and not all(describe(k).denoising for k in self.objectives)
        return unfair, self.violation(scores)

    def leaders(self, scores: Sequence[Scores], count: int) -> list[int]:
        """Indices of the best `count`: the winner by `rule`, then the winner among the rest, and so on."""
        left = {n: (self.handicap(each), self.costs(each)) for n, each in enumerate(scores)}
        order: list[int] = []
        while left and len(order) < count:
            least = min(handicap for handicap, _ in left.values())
            eligible = {n: costs for n, (handicap, costs) in left.items() if handicap == least}
            best = min(costs[0] for costs in eligible.values())
            near = [n for n, costs in eligible.items() if costs[0] <= best + self.tolerance * abs(best)]
            order.append(
                min(near, key=lambda n: (eligible[n][1:], eligible[n][0], scores[n].get("val/mse", 0)))
            )
            del left[order[-1]]
        return order

    def layers(self, scores: Sequence[Scores]) -> list[int]:
        """Each one's Pareto layer, 0 on the front. Handicapped ones lie behind all others."""
        import moocore

        handicaps = [self.handicap(each) for each in scores]
        layers, offset = [0] * len(scores), 0
        groups: dict[tuple[bool, float], list[int]] = {handicap: [] for handicap in sorted(handicaps)}
        for n, handicap in enumerate(handicaps):
            groups[handicap].append(n)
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
        first, *others = (f"{'highest' if describe(k).maximize else 'lowest'} {k}" for k in self.objectives)
        rule = (
            f"{', then '.join(others)} within {self.tolerance * 100:g}% of the {first}" if others else first
        )
        return rule + (f", given {' and '.join(map(str, self.constraints))}" if self.constraints else "")
