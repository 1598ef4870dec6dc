"""Which trials a detector pools: no one scale suits all anomalies, and without labels none can be chosen."""

from aesweep.store.records import Trial
from aesweep.store.results import Results

MOST_OTHERS = 7
NOISE = "model.noise_factor"


def other_noise_factors(results: Results) -> list[Trial]:
    """The trials that differ from the winner in the noise factor alone."""
    point = results.finalists[0].point
    alike = {
        trial.point[NOISE]: trial
        for trial in results.complete
        if NOISE in point and trial.point | {NOISE: point[NOISE]} == point and trial.point != point
    }
    others = [alike[factor] for factor in sorted(alike) if factor > 0]
    count = min(len(others), MOST_OTHERS)
    return [others[n * (len(others) - 1) // max(1, count - 1)] for n in range(count)]
