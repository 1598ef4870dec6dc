"""The default dense model beside scikit-learn's PCA on the same rows, at code sizes up to the input's.

python benchmarks/versus_pca.py digits fashion_mnist TABLE... [KEY=VALUE...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import FASHION_MNIST
from sklearn.decomposition import PCA

import aesweep

MOST_BEHIND, SHARES = 1.02, (0.02, 0.15, 0.4, 0.7, 0.9)
ROUNDING = 1e-9
"""Of the data's variance. Below this, errors are float32's and not the method's."""


def ratios(workspace, name, data, overrides):
    """The model's error over PCA's, by split and code size."""
    given = {"data": data, "quiet": True, "sweep": {"finalists": len(SHARES) + 1}}
    dataset = workspace.sweep("trainer.steps_per_epoch=1", "trainer.max_epochs=1", *overrides, **given)
    dataset = dataset.results.folder.dataset()
    features = dataset.domain.features
    sizes = sorted({*(max(1, int(share * features)) for share in SHARES), features - 1})
    trials = workspace.sweep(*overrides, name=name, space={"model.code_size": sizes}, **given).trials

    def rows(split):
        values = split.take(slice(None)).astype(float)
        return values, values if split.filled is None else np.asarray(split.filled, float)

    pca, found = PCA(svd_solver="covariance_eigh").fit(rows(dataset.split("train"))[1]), {}
    for split in ("val", "test"):
        targets, inputs = rows(dataset.split(split))
        codes, floor = pca.transform(inputs), ROUNDING * inputs.var()
        errors = [
            np.nanmean(np.square(codes[:, :n] @ pca.components_[:n] + pca.mean_ - targets)) for n in sizes
        ]
        found[split] = dict(zip(sizes, (trials[f"{split}/mse"] + floor) / np.add(errors, floor), strict=True))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="+")
    words, worst = parser.parse_args().words, 0
    with tempfile.TemporaryDirectory() as folder:
        for number, data in enumerate(word for word in words if "=" not in word):
            overrides = [word for word in words if "=" in word]
            overrides += [f"data.root={FASHION_MNIST}"] * (data == "fashion_mnist")
            source = Path(data).absolute() if Path(data).exists() else data
            for split, found in ratios(aesweep.Workspace(folder), f"s{number}", source, overrides).items():
                print(
                    f"{Path(data).stem:18} {split:4}",
                    *(f"{n}: {r:.3f}" for n, r in found.items()),
                    flush=True,
                )
                worst = max(worst, *found.values())
    print(f"The worst is {worst:.3f} times PCA's error (target: {MOST_BEHIND}).")
    sys.exit(bool(worst > MOST_BEHIND))


if __name__ == "__main__":
    main()
