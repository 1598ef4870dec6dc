"""Fitting each member's quantiser, and measuring the bytes and the error that it really gives."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.quantiser import Coder, Quantiser
from aesweep.training.feed import Feed

FITTED_ROWS = 4096
SAMPLE_VALUES, LEAST_ROWS = 1 << 21, 512


def even_sample(feed: Feed, most: int, width: int) -> Iterator[Batch]:
    """Up to `most` rows spread over the split, and fewer where they are large."""
    features = feed.dataset.domain.features
    count = min(len(feed), most, max(LEAST_ROWS, SAMPLE_VALUES // features))
    rows, size = np.linspace(0, len(feed) - 1, count).astype(int), max(16, (1 << 18) // features)
    for start in range(0, count, size):
        yield feed.batch(rows[start : start + size], width, (start,))


def squared_errors(output: Tensor, batch: Batch) -> Tensor:
    """[K, B, F], zero where the target is missing."""
    errors = (output - batch.targets).square()
    return errors if batch.observed is None else errors * batch.observed


def psnr(errors: Tensor, model: Autoencoder) -> Tensor:
    """Each sample's, in decibels, from its summed squared error."""
    return -10 * (errors / (model.domain.features * peak(model) ** 2)).clamp(min=1e-10).log10()


def peak(model: Autoencoder) -> float:
    return 1.0 if model.domain.bounded else model.domain.high - model.domain.low


def fit_quantisers(
    model: Autoencoder, train: Feed, beat: Callable[[], None]
) -> list[tuple[Quantiser, Array] | None]:
    """Each member's quantiser with the codes that it was fitted to; None for a member that has diverged."""
    codes, errors = [], []
    gradients: list[Tensor] = []
    for batch in even_sample(train, FITTED_ROWS, model.width):
        beat()
        centre = model.encode(batch.inputs[None])[0].centre.detach()
        with torch.inference_mode(False), torch.enable_grad():
            code = centre.clone().requires_grad_()
            output = model.decode(code)
            # For standard normal e, the mean of (J'e)(J'e)' is J'J.
            gradients += torch.autograd.grad(output, code, batch.input_noise.clone().expand_as(output))
        codes.append(centre)
        errors.append(squared_errors(output.detach(), batch).sum(-1))
    all_codes, probes = (torch.cat(each, 1).cpu().numpy().astype(float) for each in (codes, gradients))
    fitted: list[tuple[Quantiser, Array] | None] = []
    for member, error in enumerate(torch.cat(errors, 1).mean(1).tolist()):
        own, probe = (each[member, :, : model.sizes[member]] for each in (all_codes, probes))
        sound = np.isfinite(error + own.sum() + probe.sum())
        fitted.append((Quantiser.fit(own, probe.T @ probe / len(probe), error), own) if sound else None)
    return fitted


def measure(
    model: Autoencoder, coders: Sequence[Coder | None], batches: Iterator[Batch], beat: Callable[[], None]
) -> dict[str, Tensor]:
    """`bytes` a sample, `coded_mse` and `coded_psnr`, each [K], and NaN for a member without a coder."""
    symbols: list[list[Array]] = [[] for _ in coders]
    errors, values = [], 0.0
    for batch in batches:
        beat()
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
        "coded_mse": by_row.sum(1) / values,
        "coded_psnr": psnr(by_row, model).mean(1),
    }
