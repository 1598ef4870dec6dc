"""Fitting each member's quantiser, and measuring the bytes and the error that it really gives."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array, Dataset, SplitName
from aesweep.errors import require
from aesweep.evaluation.scoring import Scoring, psnr
from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.tasks.compression.quantiser import MOST_UNITS, Coder, Quantiser

FITTED_ROWS = 4096


def why_uncoded(model: Autoencoder, dataset: Dataset, split: SplitName) -> str | None:
    require("constriction", "Compression")
    return f"a code of over {MOST_UNITS} units is not quantised" if model.width > MOST_UNITS else None


def size(scoring: Scoring) -> Tensor:
    return scoring.shared(_coded)["bytes"]


def coded_mse(scoring: Scoring) -> Tensor:
    return scoring.shared(_coded)["mse"]


def coded_psnr(scoring: Scoring) -> Tensor:
    return scoring.shared(_coded)["psnr"]


def _coded(scoring: Scoring) -> dict[str, Tensor]:
    fitted = fit_quantisers(scoring.model, scoring.training_loader(), scoring.heartbeat)
    coders = [Coder(each) if each else None for each in fitted]
    return measure(scoring.model, coders, scoring.loader.in_order(1), scoring.heartbeat)


def squared_errors(output: Tensor, batch: Batch) -> Tensor:
    """[K, B, F], zero where the target is missing."""
    errors = (output - batch.targets).square()
    return errors if batch.observed is None else errors * batch.observed


def fit_quantisers(model: Autoencoder, train: SplitLoader, heartbeat: Heartbeat) -> list[Quantiser | None]:
    """Each member's; None for one that has diverged."""
    codes, errors = [], []
    gradients: list[Tensor] = []
    for batch in train.sample(FITTED_ROWS, model.width):
        heartbeat()
        centre = model.encode(batch.inputs[None])[0].centre.detach()
        with torch.inference_mode(False), torch.enable_grad():
            code = centre.clone().requires_grad_()
            output = model.decode(code)
            # For standard normal e, the mean of (J'e)(J'e)' is J'J.
            gradients += torch.autograd.grad(output, code, batch.input_noise.clone().expand_as(output))
        codes.append(centre)
        errors.append(squared_errors(output.detach(), batch).sum(-1))
    all_codes, probes = (torch.cat(each, 1).cpu().numpy().astype(float) for each in (codes, gradients))
    fitted: list[Quantiser | None] = []
    for member, error in enumerate(torch.cat(errors, 1).mean(1).tolist()):
        own, probe = (each[member, :, : model.sizes[member]] for each in (all_codes, probes))
        sound = np.isfinite(error + own.sum() + probe.sum())
        fitted.append(Quantiser.fit(own, probe.T @ probe / len(probe), error) if sound else None)
    return fitted


def measure(
    model: Autoencoder, coders: Sequence[Coder | None], batches: Iterator[Batch], heartbeat: Heartbeat
) -> dict[str, Tensor]:
    """`bytes` a sample, `mse` and `psnr`, each [K], and NaN for a member without a coder."""
    symbols: list[list[Array]] = [[] for _ in coders]
    errors, values = [], 0.0
    for batch in batches:
        heartbeat()
        code = model.encode(batch.inputs[None])[0].centre.clone()
        for member, (coder, size) in enumerate(zip(coders, model.sizes, strict=True)):
            if coder:
                symbols[member].append(coder.round(code[member, :, :size].nan_to_num().cpu().numpy()))
                code[member, :, :size] = torch.from_numpy(coder.codes(symbols[member][-1]))
        errors.append(squared_errors(model.decode(code), batch).sum(-1))
        values += batch.targets.numel() if batch.observed is None else batch.observed.sum().item()
    by_row = torch.cat(errors, 1)
    sizes = [
        len(coder.pack(np.concatenate(own, 1))) if coder else np.nan
        for coder, own in zip(coders, symbols, strict=True)
    ]
    return {
        "bytes": torch.tensor(sizes) / by_row.shape[1],
        "mse": by_row.sum(1) / values,
        "psnr": psnr(by_row, model.domain).mean(1),
    }
