"""scikit-learn's digits or, given its folder, the start of Fashion-MNIST. Training pictures are shifted at
random."""

import gzip
from pathlib import Path

import lightning as L
import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset, random_split


def read(path, header, size):
    with gzip.open(path) as file:
        return np.frombuffer(file.read(header + size), np.uint8, offset=header)


class Pictures(L.LightningDataModule):
    def __init__(self, batch_size=64, folder=None, count=12_000):
        super().__init__()
        self.batch_size, self.folder, self.count = batch_size, folder, count

    def setup(self, stage):
        if self.folder:
            pictures = read(Path(self.folder, "train-images-idx3-ubyte.gz"), 16, self.count * 784)
            pictures = pictures.reshape(-1, 28, 28) / np.float32(255)
            labels = read(Path(self.folder, "train-labels-idx1-ubyte.gz"), 8, self.count)
        else:
            from sklearn.datasets import load_digits

            digits = load_digits()
            pictures, labels = digits.images.astype(np.float32) / 16, digits.target
        whole = TensorDataset(torch.tensor(pictures), torch.tensor(labels).long())
        self.train, self.val, self.test = random_split(
            whole, [0.7, 0.2, 0.1], torch.Generator().manual_seed(0)
        )

    def on_before_batch_transfer(self, batch, dataloader_idx):
        shift = int(np.random.choice([-1, 0, 0, 1])) if self.trainer.training else 0
        return batch[0].roll(shift, 2), batch[1]

    def train_dataloader(self):
        return DataLoader(self.train, self.batch_size, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.val, 512)

    def test_dataloader(self):
        return DataLoader(self.test, 512)
