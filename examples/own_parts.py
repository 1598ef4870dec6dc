"""A plain encoder and decoder, a penalty and a data module, as own_parts.yaml uses them."""

import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader

from aesweep.models.penalties import Penalty


def encoder(features, code_size, width):
    return nn.Sequential(
        nn.Linear(features, width), nn.BatchNorm1d(width), nn.Tanh(), nn.Linear(width, code_size)
    )


class Decoder(nn.Module):
    def __init__(self, features, code_size):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(code_size, 64), nn.Tanh(), nn.Linear(64, features))

    def forward(self, code):
        return self.layers(code)


class Decorrelation(Penalty):
    """The squared covariances between different code units."""

    def forward(self, trace):
        code = trace.code - trace.code.mean(1, keepdim=True)  # [members, samples, units]
        covariance = code.mT @ code / code.shape[1]
        return covariance.triu(1).square().sum((1, 2))


class Waves(pl.LightningDataModule):
    """Sine waves of random phase and height: two numbers describe each."""

    def __init__(self, count):
        super().__init__()
        self.count = count

    def train_dataloader(self):
        phase, height = torch.rand(2, self.count, 1)
        return DataLoader((1 + height) * torch.sin(torch.linspace(0, 12, 32) + 6.28 * phase), batch_size=256)
