"""Monitoring beside simple alarms, and its speed beside plain PyTorch.

python benchmarks/monitoring.py skab FOLDER     # SKAB's recordings, each trained on its first 400 rows
python benchmarks/monitoring.py nab FOLDER      # NAB's streams and incidents.csv, trained on 15%
python benchmarks/monitoring.py speed

Every recording gets `sweeps/monitor.yaml` as it is, and only its first rows, without their labels.
"""

import argparse
import contextlib
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measure import AESWEEP, measure

import aesweep
from aesweep.tasks.monitoring.measures import judged, rolling_z_scores


def flags_of(name, rows, first):
    return (
        aesweep.sweep("monitor", data=rows[:first], name=name, quiet=True).model.score(rows).flag.to_numpy()
        > 0
    )


def skab(arguments):
    alarms, labels = {"aesweep": [], "always on": []}, []
    for path in sorted(arguments.folder.glob("*/*.csv")):
        rows = pd.read_csv(path, sep=";")
        if "anomaly" in rows:
            labels.append(rows.pop("anomaly").to_numpy()[400:] > 0)
            alarms["aesweep"].append(
                flags_of(f"{path.parent.name}-{path.stem}", rows.drop(columns="changepoint"), 400)[400:]
            )
            alarms["always on"].append(np.ones_like(labels[-1]))
    starts = np.concatenate([np.arange(len(each)) == 0 for each in labels])
    print(f"{len(labels)} recordings (target: F1 0.80 with at most 13.5% false alarms)")
    print(
        pd.DataFrame(
            {n: judged(np.concatenate(own), np.concatenate(labels), starts) for n, own in alarms.items()}
        )
        .T.round(3)
        .to_string()
    )


def nab(arguments):
    """The z-score has hindsight: for each stream, its best window and threshold with no more false
    incidents."""
    known, rows = pd.read_csv(arguments.folder / "incidents.csv"), {}
    for file, spans in known.groupby("file"):
        stream = pd.read_csv(arguments.folder / file)
        first = round(0.15 * len(stream))
        labels = np.any(
            [stream.timestamp.between(a, b) for a, b in zip(spans.start, spans.end, strict=True)], 0
        )[first:]
        starts = np.arange(len(stream)) == 0
        ours, caught = judged(flags_of(Path(file).stem, stream, first)[first:], labels, starts[:-first]), {}
        for window in (30, 100, 300, 1000):
            scores = rolling_z_scores(stream[["value"]].to_numpy(), starts, window)[first:]
            tried = (
                judged(scores >= limit, labels, starts[:-first])
                for limit in np.sort(scores)[::-1][: len(scores) // 10 : 2]
            )
            caught[f"z-score, {window} rows"] = max(
                (each["caught"] for each in tried if each["false_incidents"] <= ours["false_incidents"]),
                default=0,
            )
        rows[file[:24]] = {
            key: ours[key] for key in ("incidents", "false_incidents", "false_alarms", "caught")
        } | caught
    table = pd.DataFrame(rows).T
    table.loc["all"] = table.sum()
    print(table.round(3).to_string())


def copied_windows(network, values, window):
    """Each row's squared error, as one gets it with a network that takes windows."""
    with torch.no_grad():
        rows = torch.from_numpy((values - values.mean(0)) / values.std(0))
        batches = (each.mT.flatten(1)[None] for each in rows.unfold(0, window, 1).split(512))
        return torch.cat([(network(each) - each).square().mean(2)[0] for each in batches])


def speed(arguments):
    random = np.random.default_rng(0)
    factors = np.sin(np.arange(arguments.rows)[:, None] / random.uniform(3, 40, 8)).astype(np.float32)
    values = factors @ random.normal(size=(8, 50)).astype(np.float32)
    values += 0.1 * random.standard_normal(values.shape, np.float32)
    pd.DataFrame(values).add_prefix("s").to_parquet("rows.parquet")
    done = measure([*AESWEEP, "sweep", "monitor", "data.path=rows.parquet"], Path.cwd())
    print(f"aesweep sweep monitor: {done.seconds:.0f} s, {done.gigabytes:.2f} GB (target: 2)", flush=True)
    for network in ("temporal", "dense"):
        for window in (16, 64):
            brief = (
                f"model.network={network}",
                f"data.window={window}",
                "model.noise_factor=1",
                "trainer.max_epochs=1",
            )
            model = aesweep.sweep(
                "monitor", brief, data=values[:20_000], name=f"{network}{window}", quiet=True
            ).model
            ours = timeit.timeit(lambda model=model: model.score(values), number=1)
            some = values[: len(values) // 10]
            theirs = 10 * timeit.timeit(
                lambda model=model, window=window, some=some: copied_windows(
                    model.trained.model, some, window
                ),
                number=1,
            )
            print(
                f"{network}, window {window}: {ours:.1f} s, copied windows {theirs:.1f} s: "
                f"{theirs / ours:.1f}x (target: 5x)",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["skab", "nab", "speed"])
    parser.add_argument("folder", nargs="?", type=lambda text: Path(text).absolute())
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--work", help="a working folder to keep, in which a second run trains nothing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(arguments.work or scratch):
        globals()[arguments.what](arguments)
