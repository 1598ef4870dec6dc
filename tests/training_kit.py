"""Training and building models directly, without a sweep around them."""

from dataclasses import replace

import numpy as np
import torch

from aesweep.config.compose import Composer
from aesweep.config.defaults import PLAIN
from aesweep.config.locations import SHIPPED
from aesweep.config.request import Request
from aesweep.config.typed import trial_spec
from aesweep.data.dataset import Description, finalize_dataset, write_split
from aesweep.jobs import JobContext
from aesweep.models.batch import Batch
from aesweep.models.weights import initial_weights, restore
from aesweep.parts import flatten
from aesweep.spec import Domain
from aesweep.tasks.registry import metrics_with
from aesweep.trainables.jobs import Segment

COMPOSER = Composer(SHIPPED)
PIXELS = Domain((1, 3, 4), 0.0, 1.0)


def spec(*overrides):
    request = Request()
    request.add_overrides(overrides)
    config = flatten(COMPOSER.compose(request.settings))
    plain = {key: value for key, value in PLAIN.items() if config.get(key) == "auto"}
    return trial_spec(COMPOSER.compose(request.settings | plain), metrics_with(None))


def train(dataset, specs, epochs=None):
    if epochs:
        specs = [replace(each, trainer=replace(each.trainer, max_epochs=epochs)) for each in specs]
    return Segment(dataset.folder, specs, None, 0, specs[0].trainer.max_epochs).run(JobContext())


def untrained(*overrides, domain=PIXELS):
    """A cohort of one, in float64."""
    model = spec(*overrides).model
    weights = initial_weights(model, domain, np.full(domain.features, 0.5, np.float32), 0)
    return restore([model], domain, [weights]).double()


def random_batch(model, rows, position=0):
    values = torch.rand(rows, model.domain.features, generator=torch.Generator().manual_seed(0)).double()
    return Batch.of(values, model.width, (position,))


def make_dataset(folder, values, shape=None):
    """The same rows in all three splits."""
    for name in ("train", "val", "test"):
        write_split(folder, name, values.astype(np.float32))
    shape = shape or values.shape[1:]
    return finalize_dataset(folder, Description("made", "images" if len(shape) == 3 else "table", shape))
