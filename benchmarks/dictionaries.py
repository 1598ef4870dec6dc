"""Dictionaries: known directions, and quality and time beside SAELens.

python benchmarks/dictionaries.py known
python benchmarks/dictionaries.py activations FILE.npy    # Writes distilgpt2's. It needs transformers.
python benchmarks/dictionaries.py front FILE.npy          # It needs sae-lens.
"""

import argparse
import contextlib
import multiprocessing
import os
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import aesweep
from aesweep.tasks.dictionaries.measures import nearest_cosines

SIZES = [(64, 256, 5, 20_000), (32, 96, 3, 10_000), (128, 1024, 10, 60_000)]
"""Columns, directions, directions in a row, and rows."""
KS, EXPANSION, BATCH = (4, 8, 12, 16, 24, 32, 48, 64), 4, 512


def known(arguments):
    for columns, count, active, rows in SIZES[: arguments.sizes]:
        random = np.random.default_rng(columns)
        truth = random.standard_normal((count, columns), np.float32)
        truth /= np.linalg.norm(truth, axis=1, keepdims=True)
        codes = (random.random((rows, count)) < active / count) * random.uniform(0.5, 1.5, (rows, count))
        np.save(
            file := f"known{columns}.npy",
            (codes @ truth + 0.01 * random.normal(size=(rows, columns))).astype("f"),
        )
        runs = {"winner": []} | {
            name: [
                f"model.bottleneck={name}",
                f"model.bottleneck.k={active + 1},{3 * active}",
                "model.expansion=12",
                "trainer.max_epochs=16",
                "sweep.confirm_seeds=0",
            ]
            for name in ("l1", "top_k", "batch_top_k", "jump_relu")
        }
        for name, overrides in runs.items():
            start, sweep = time.perf_counter(), f"{name}{columns}"
            done = aesweep.sweep("dictionary", overrides, f"data.path={file}", name=sweep, quiet=True)
            models = [aesweep.load(f"{sweep}/{n}") for n in range(2)] if overrides else [done.model]
            found = max((nearest_cosines(truth, unit(each.directions)) > 0.9).mean() for each in models)
            print(
                f"{count} directions in {columns} columns, {name}: {found:.1%} found, "
                f"{time.perf_counter() - start:.0f} s",
                flush=True,
            )


def unit(directions):
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def activations(arguments):
    """The residual stream after three of distilgpt2's six layers, on Python's reference manual."""
    from pydoc_data.topics import topics

    from transformers import AutoModel, AutoTokenizer

    text = " ".join(" ".join(topics.values()).split())
    tokens = torch.tensor(AutoTokenizer.from_pretrained("distilbert/distilgpt2")(text).input_ids)
    model = AutoModel.from_pretrained("distilbert/distilgpt2", n_layer=3)
    model.ln_f = torch.nn.Identity()
    with torch.no_grad():  # The first position's are a hundred times larger, and are usually left out.
        batches = tokens[: len(tokens) // 64 * 64].view(-1, 64)[:1600].split(16)
        np.save(
            arguments.file,
            torch.cat([model(each).last_hidden_state[:, 1:].flatten(0, 1) for each in batches]).half(),
        )


def judged(test, codes, rebuilt):
    explained = 1 - ((test - rebuilt) ** 2).sum() / ((test - test.mean(0)) ** 2).sum()
    return {
        "active": (codes != 0).sum(1).mean(),
        "explained": explained,
        "dead": 1 - (codes != 0).any(0).mean(),
    }


def saelens(kind, k, steps, lr):
    """One dictionary on one core, with our batches, schedule and scale."""
    import sae_lens
    from sae_lens.config import SAETrainerConfig
    from sae_lens.training.sae_trainer import SAETrainer

    torch.set_num_threads(1)
    rows, test = (torch.tensor(np.load(f"{name}.npy")).float() for name in ("train", "test"))
    mean, scale = rows.mean(0), rows.var(0).mean().sqrt()
    rows, test = (rows - mean) / scale, (test - mean) / scale
    sizes = {"d_in": rows.shape[1], "d_sae": EXPANSION * rows.shape[1], "k": k, "decoder_init_norm": 1.0}
    if kind == "batch top-k":
        sae = sae_lens.BatchTopKTrainingSAE(sae_lens.BatchTopKTrainingSAEConfig(**sizes))
    else:
        sae = sae_lens.TopKTrainingSAE(
            sae_lens.TopKTrainingSAEConfig(**sizes, use_sparse_activations=kind == "sparse top-k")
        )
    warm = min(100, steps // 10)
    config = SAETrainerConfig(
        steps * BATCH,
        BATCH,
        lr=lr,
        lr_end=0,
        lr_warm_up_steps=warm,
        lr_decay_steps=steps - warm,
        dead_feature_window=25,
    )
    batches = (rows[each] for _ in range(steps) for each in torch.randperm(len(rows)).split(BATCH)[:-1])
    start = time.perf_counter()
    SAETrainer(config, sae, batches).fit()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        codes = sae.encode(test).to_dense()
        return judged(test.numpy(), codes.numpy(), sae.decode(codes).numpy()) | {"seconds": seconds}


def front(arguments):
    """SAELens is timed without its start, in its fastest way on a short trial, with a process a core."""
    rows, steps = np.load(arguments.file), arguments.steps
    np.save("train.npy", rows[: -len(rows) // 10])
    np.save("test.npy", test := rows[-len(rows) // 10 :].astype("f"))
    start, settings = (
        time.perf_counter(),
        {"trainer.max_epochs": 1, "trainer.steps_per_epoch": steps, "data.batch_size": BATCH},
    )
    space = (
        f"model.bottleneck.k={','.join(map(str, KS))}",
        f"model.expansion={EXPANSION}",
        "sweep.confirm_seeds=0",
    )
    done = aesweep.sweep("dictionary", space, settings, "data.path=train.npy", name="front", quiet=True)
    ours, models = time.perf_counter() - start, (aesweep.load(f"front/{n}") for n in done.trials.trial)
    table = pd.DataFrame([judged(test, each.encode(test), each.reconstruct(test)) for each in models])
    print(
        f"aesweep, the whole sweep: {ours:.0f} s\n{table.sort_values('active').round(3).to_string()}",
        flush=True,
    )
    with multiprocessing.get_context("spawn").Pool(cores := os.process_cpu_count()) as pool:
        kinds = ("top-k", "sparse top-k", "batch top-k")
        tried = pd.DataFrame(pool.starmap(saelens, product(kinds, [24], [20], [1e-3]), 1), kinds).seconds
        print(f"SAELens, 20 steps: {tried.round(1).to_dict()}", flush=True)
        table = pd.DataFrame(pool.starmap(saelens, product([tried.idxmin()], KS, [steps], [arguments.lr]), 1))
        theirs = table.seconds.sum() / cores
        print(
            f"{table.round(3).to_string()}\nSAELens: {theirs:.0f} s, {theirs / ours:.1f}x (target: 2x)",
            flush=True,
        )
        print(
            "Its batch top-k:",
            pool.starmap(saelens, product(["batch top-k"], [8, 32], [steps], [arguments.lr]), 1),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["known", "activations", "front"])
    parser.add_argument("file", nargs="?", type=lambda text: Path(text).absolute())
    parser.add_argument("--sizes", type=int, default=len(SIZES))
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--lr", type=float, default=2e-3, help="SAELens's")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        globals()[arguments.what](arguments)
