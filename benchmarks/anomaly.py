"""Anomaly detection beside its peers, and the speed of scoring beside PyOD's AutoEncoder.

python benchmarks/anomaly.py tables FOLDER     # ADBench's .npz files, with keys X and y
python benchmarks/anomaly.py images [FOLDER]   # one-class Fashion-MNIST
python benchmarks/anomaly.py speed

A table's detectors train on a shuffled half of its normal rows, with no labels, and are tested on the other
half and every anomaly.
"""

import argparse
import contextlib
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from measure import AESWEEP, FASHION_MNIST, measure
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import aesweep
from aesweep.data.named import Mnist, read_idx


def nearest(train, test):
    return NearestNeighbors(n_neighbors=5).fit(train).kneighbors(test)[0][:, -1]


def forest(train, test):
    return -IsolationForest(random_state=0).fit(train).score_samples(test)


def pyod_model(**settings):
    from pyod.models.auto_encoder import AutoEncoder

    return AutoEncoder(verbose=0, **settings)


def pyod(train, test):
    return pyod_model().fit(train).decision_function(test)


def compare(name, train, test, labels, peers, scale):
    started = time.perf_counter()
    scores = aesweep.sweep("anomaly", data=train, name=name, quiet=True).model.score(test)
    row = {"seconds": time.perf_counter() - started, "false alarms": scores.flag[labels == 0].mean()}
    row |= {"precision": average_precision_score(labels, scores.score)}
    row |= {"aesweep": roc_auc_score(labels, scores.score)}
    row |= {peer.__name__: roc_auc_score(labels, peer(scale(train), scale(test))) for peer in peers}
    print(name, {key: round(float(value), 3) for key, value in row.items()}, flush=True)
    return row


def tables(arguments):
    rows = {}
    for path in sorted(arguments.folder.glob("*.npz")):
        with np.load(path) as file:
            values, labels = file["X"], file["y"]
        normal = np.random.default_rng(arguments.seed).permutation(np.flatnonzero(labels == 0))
        train, test = normal[: len(normal) // 2], np.r_[normal[len(normal) // 2 :], np.flatnonzero(labels)]
        scale = StandardScaler().fit(values[train]).transform
        peers = [nearest, forest, *([pyod] if arguments.pyod else [])]
        rows[path.stem] = compare(path.stem, values[train], values[test], labels[test], peers, scale)
    return rows


def images(arguments):
    """Each class in turn is normal, and the other nine are the anomalies of the usual test set."""
    train, classes, test, test_classes = (read_idx(arguments.folder / f"{n}.gz") for n in Mnist.file_names)

    def scale(pixels):
        return pixels.reshape(len(pixels), -1) / np.float32(255)

    return {
        normal: compare(
            f"class{normal}", train[classes == normal], test, test_classes != normal, [nearest], scale
        )
        for normal in arguments.classes
    }


def speed(arguments):
    random = np.random.default_rng(0)
    values = np.tanh(random.normal(size=(arguments.rows, 8)) @ random.normal(size=(8, 50))).astype(np.float32)
    np.save("rows.npy", values)
    train = values[:5000]
    peer = pyod_model(epoch_num=1).fit(train)
    short = {"trainer": {"max_epochs": 1}, "data": train, "quiet": True}
    single = aesweep.sweep("model.hidden=[64]", "model.code_size=32", name="single", **short).model
    averaged = aesweep.sweep("anomaly", **short).model
    calls = {
        "PyOD AutoEncoder, 50-64-32-64-50": lambda: peer.decision_function(values),
        "aesweep, the same layers": lambda: single.score(values),
        "aesweep, the anomaly sweep's members": lambda: averaged.score(values),
    }
    rounds = [[timeit.timeit(call, number=1) for call in calls.values()] for _ in range(3)]
    medians = np.median(rounds, axis=0)
    for label, seconds in zip(calls, medians, strict=True):
        print(f"{label}: {seconds:.2f} s, {medians[0] / seconds:.1f}x", flush=True)
    done = measure([*AESWEEP, "score", "anomaly", "rows.npy", "-o", "scores.csv"], Path.cwd())
    print(f"aesweep score, .npy to .csv, whole process: {done.seconds:.1f} s, {done.gigabytes:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["tables", "images", "speed"])
    parser.add_argument("folder", nargs="?", default=FASHION_MNIST, type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--pyod", action="store_true", help="also train PyOD's AutoEncoder on each table")
    parser.add_argument("--classes", type=int, nargs="+", default=range(10))
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if rows := globals()[arguments.what](arguments):
            table = pd.DataFrame(rows).T
            table.loc["mean"] = table.mean()
            print(table.round(3).to_string())
