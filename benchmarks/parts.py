"""On Fashion-MNIST: does RBM pretraining help, and do convolutions gain from fusing?"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from measure import AESWEEP, FASHION_MNIST, measure


def pretraining(data, folder):
    deep = [
        "model=deep",
        "data=fashion_mnist",
        f"data.root={data}",
        "data.batch_size=256",
        "optimizer.name=adam",
        "trainer.max_epochs=10",
    ]
    variants = {
        "sigmoid, pretrained": [],
        "sigmoid, not pretrained": ["model.pretraining=null"],
        "ReLU, not pretrained": ["model.pretraining=null", "model.activation=relu"],
    }
    for number, (label, overrides) in enumerate(variants.items()):
        run = measure([*AESWEEP, "train", f"name=deep{number}", *deep, *overrides, "sweep.seeds=2"], folder)
        row = pd.read_csv(Path(folder, f"outputs/deep{number}/trials.csv")).iloc[0]
        print(
            f"{label}: test/mse {row['test/mse']:.4f}, spread {row['val/mse_std']:.4f}, {run.seconds:.0f} s",
            flush=True,
        )


def fusing(data, folder):
    from aesweep.data.named import FashionMnist
    from aesweep.data.source import prepare
    from aesweep.jobs import JobContext
    from aesweep.launchers import preload  # noqa: F401
    from aesweep.spec import ModelSpec, TrainerSpec, TrialSpec
    from aesweep.trainables.jobs import Segment

    dataset = prepare(FashionMnist(root=data, val_fraction=0.01), Path(folder))
    network = {"_target_": "aesweep.models.networks.convolutional.Convolutional"}
    for hidden, batch in (((16, 32), 64), ((32, 64), 128)):
        model = ModelSpec(hidden=hidden, network=network)
        spec = TrialSpec(model, batch_size=batch, trainer=TrainerSpec(steps_per_epoch=200))
        for members in (1, 1, 4, 1, 4, 1, 4):  # The first warms up.
            start = time.perf_counter()
            Segment(dataset.folder, [spec] * members, None, 0, 1).run(JobContext())
            seconds = (time.perf_counter() - start) / members
            print(f"channels {hidden}, batch {batch}, cohort of {members}: {seconds:.2f} s a member")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=["pretraining", "fusing"])
    parser.add_argument("--data", default=FASHION_MNIST)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"pretraining": pretraining, "fusing": fusing}[arguments.question](arguments.data, scratch)
