"""The stock stack: Lightning, a torchvision DataLoader and MLFlowLogger, one trial after another.

python -m peers.stock image DATA TRIALS
"""

import gzip
import json
import os
import sys
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import pytorch_lightning as pl
import torch
from peers.network import Autoencoder
from peers.workloads import BATCH, WORKLOADS
from pytorch_lightning.loggers import MLFlowLogger
from torch.utils.data import DataLoader, random_split
from torchvision import datasets, transforms

workload = WORKLOADS[sys.argv[1]]


class Module(pl.LightningModule):
    def __init__(self, code_size, l1_weight, noise_factor):
        super().__init__()
        self.save_hyperparameters()
        self.model = Autoencoder(784, workload, code_size, l1_weight, noise_factor)

    def training_step(self, batch):
        loss = self.model.loss(batch[0].flatten(1))
        self.log("train/loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log_dict(self.model.scores(batch[0].flatten(1)))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 1e-3)


def main():
    raw = Path("FashionMNIST/raw")
    raw.mkdir(parents=True)
    for path in Path(sys.argv[2]).glob("*.gz"):
        (raw / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    train, val = random_split(datasets.FashionMNIST(".", transform=transforms.ToTensor()), [0.9, 0.1])
    results = []
    for point in workload.points(int(sys.argv[3])):
        logger = MLFlowLogger("stock", tracking_uri="sqlite:///mlflow.db")
        trainer = pl.Trainer(max_epochs=workload.epochs, logger=logger, enable_progress_bar=False)
        trainer.fit(Module(*point), DataLoader(train, BATCH, shuffle=True), DataLoader(val, BATCH))
        results.append({key: value.item() for key, value in trainer.callback_metrics.items()})
    print(json.dumps(results))


if __name__ == "__main__":
    main()
