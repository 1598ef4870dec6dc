"""Computing an `Inspection`. Every model is shown the same validation rows and the same noise."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesweep.data.dataset import Array, Dataset
from aesweep.evaluation.jobs import Inspect, Inspection
from aesweep.evaluation.pictures import SAMPLES, four_ways, tiles
from aesweep.jobs import JobContext
from aesweep.loaders import SplitLoader
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.networks.dense import Dense
from aesweep.models.weights import restore
from aesweep.runtime import set_up_worker
from aesweep.spec import Domain

MOST_ROWS, MOST_VALUES, BLOCK_ROWS = 2000, 1 << 24, 250
LONGEST_SIDE = 64
STEPS, PAIRS, FEATURE_ROWS = 10, 4, 3


@torch.no_grad()
def inspect(job: Inspect, context: JobContext) -> list[Inspection]:
    dataset = Dataset(job.data)
    loader = SplitLoader(dataset, "val", set_up_worker(context, "cpu"), torch.float32)
    count = min(len(loader), MOST_ROWS, max(100, MOST_VALUES // dataset.domain.features))
    rows = np.linspace(0, len(loader) - 1, count).astype(int)
    labels = None if loader.split.labels is None else np.array(loader.split.labels[rows])
    shown, inspections = rows[_one_of_each(labels, count)], []
    for spec, weights in job.models:
        context.heartbeat()
        model = restore([spec], dataset.domain, [weights])
        inspection = _measure(model, loader, rows)
        if labels is not None:
            inspection["labels"] = labels
        if dataset.domain.is_image:
            batch = loader.batch(shown, model.width, (0,))
            inspection["samples"] = pictures(four_ways(model, batch, job.noise_factor)[0], model.domain)
            inspection |= _decodings(model, batch) if model.network.compresses else {}
            inspection |= _features(model) if "rates" in inspection or len(model.penalties) else {}
        inspections.append(inspection)
    return inspections


def _one_of_each(labels: Array | None, count: int) -> Array:
    """The first row of each class, then the first of the others."""
    firsts = [] if labels is None else np.unique(labels, return_index=True)[1].tolist()
    return np.array(list(dict.fromkeys([*firsts, *range(min(count, SAMPLES))]))[:SAMPLES])


def pictures(rows: Tensor, domain: Domain) -> Array:
    """[rows, columns, F] -> bytes [rows, columns, H, W, 1 or 3], made small."""
    images = tiles(rows[None], domain)[0]
    step = -(-max(images.shape[-2:]) // LONGEST_SIDE)
    small: Tensor = F.avg_pool2d(images.flatten(0, 1), step, ceil_mode=True).unflatten(0, images.shape[:2])
    return small.permute(0, 1, 3, 4, 2).mul(255).round().byte().contiguous().numpy()


def _measure(model: Autoencoder, loader: SplitLoader, rows: Array) -> Inspection:
    pieces, errors, seen = [], *torch.zeros(2, model.domain.features)
    for start in range(0, len(rows), BLOCK_ROWS):
        batch = loader.batch(rows[start : start + BLOCK_ROWS], model.width, (0,))
        code, hidden = model.encode(batch.inputs[None])
        pieces.append(code.centre[0])
        if loader.dataset.kind.has_columns:
            observed = torch.ones_like(batch.targets) if batch.observed is None else batch.observed
            errors += ((model.decode(code.centre, hidden)[0] - batch.targets).square() * observed).sum(0)
            seen += observed.sum(0)
    inspection = {"column_errors": (errors / seen).numpy()} if seen.any() else {}
    if model.network.compresses:
        codes = torch.cat(pieces).nan_to_num()
        inspection |= _plane(codes)
        if (codes == 0).any():
            inspection["rates"] = (codes != 0).float().mean(0).numpy()
    return inspection


def _plane(codes: Tensor) -> Inspection:
    """Codes of more than two units, on their first two principal axes."""
    if codes.shape[1] <= 2:
        return {"codes": F.pad(codes, (0, 2 - codes.shape[1])).numpy()}
    centred = codes - codes.mean(0)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        plane = centred @ torch.svd_lowrank(centred, q=min(10, *codes.shape), niter=4)[2][:, :2]
    explained = (plane.square().sum() / centred.square().sum()).nan_to_num()
    return {"codes": F.pad(plane, (0, 2 - plane.shape[1])).numpy(), "explained": explained[None].numpy()}


def _decodings(model: Autoencoder, batch: Batch) -> Inspection:
    def decoded(codes: Tensor) -> Array:
        rows = model.decode(codes.flatten(0, 1)[None])[0]
        return pictures(rows.unflatten(0, codes.shape[:2]), model.domain)

    codes = model.encode(batch.inputs[None])[0].centre[0]
    starts, ends = codes[:PAIRS, None], codes.flip(0)[:PAIRS, None]
    inspection = {"interpolations": decoded(starts.lerp(ends, torch.linspace(0, 1, STEPS)[:, None]))}
    if model.bottleneck.has_posterior:
        draws = torch.randn(STEPS, STEPS, model.width, generator=torch.Generator().manual_seed(0))
        quantiles, grid = torch.special.ndtri(torch.linspace(0.05, 0.95, STEPS)), torch.zeros_like(draws)
        units = codes.var(0, correction=0).argsort(descending=True)[:2].sort().values
        grid[..., units[-1]] = quantiles.flip(0)[:, None]
        grid[..., units[0]] = quantiles
        inspection |= {"prior": decoded(draws), "grid": decoded(grid)}
    return inspection


def _features(model: Autoencoder) -> Inspection:
    """The first layer's strongest units, each scaled so that grey is a weight of zero."""
    if not isinstance(model.network, Dense):
        return {}
    weights = model.network.down[0].weight[0].T
    weights = weights[weights.norm(dim=1).argsort(descending=True)[: FEATURE_ROWS * STEPS]]
    scaled = 0.5 + weights / (2 * weights.abs().amax(1, keepdim=True))
    padded = F.pad(scaled, (0, 0, 0, -len(scaled) % STEPS), value=1.0)
    return {"features": pictures(padded.unflatten(0, (-1, STEPS)), Domain(model.domain.shape, 0, 1))}
