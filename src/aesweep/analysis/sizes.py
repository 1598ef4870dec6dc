"""The error at each code size beside PCA's, for a sweep that has the code size among its objectives."""

from aesweep.metrics import CODE_SIZE
from aesweep.store.results import Results

type Row = dict[str, float]


def by_size(results: Results) -> list[Row]:
    """For each size, its best trial's first error. PCA's is missing beyond the components it has."""
    key = next((key for key in results.goal.objectives if key in results.sweep.baselines), None)
    if key is None or CODE_SIZE not in results.goal.objectives or results.flat_baseline:
        return []
    coded = [trial for trial in results.complete if CODE_SIZE in trial.scores]
    best = {int(t.scores[CODE_SIZE]): t for t in sorted(coded, key=lambda t: t.scores[key], reverse=True)}
    pca, rows = results.sweep.baselines[key], []
    for size, trial in sorted(best.items()):
        row = {"code size": size, "trial": trial.number, key: trial.scores[key]}
        row |= {"PCA": pca[size]} if size < len(pca) else {}
        rows.append(row | {each.key: trial.scores[each.key] for each in results.goal.constraints})
    return rows
