"""What one trial trains: the typed form of the `model`, `optimizer`, `trainer` and `evaluation` keys.

Only the standard library is used, so the coordinator reads a spec without PyTorch and a worker without Hydra.
A default here is what a stored config without that key means. `config/defaults.py` has the ones that differ.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from aesweep.metrics import Metric
from aesweep.parts import TARGET, Part

Activation = Literal["linear", "relu", "leaky_relu", "gelu", "silu", "elu", "sigmoid", "tanh"]


class Section:
    """Base of the typed config sections. Validation refuses a key that the section does not have."""

    __pydantic_config__: Any = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    def _require(self, *names: str, low: float, high: float = math.inf, above: bool = False) -> None:
        """Each named value, where set, lies from `low` (or `above` it) to `high`."""
        for name in names:
            value = getattr(self, name)
            for number in value if isinstance(value, tuple) else () if value is None else (value,):
                if number < low or (above and number == low):
                    raise ValueError(f"{name} must be {'above' if above else 'at least'} {low}, not {number}")
                if number > high:
                    raise ValueError(f"{name} must be at most {high}, not {number}")


def _part(target: str) -> Any:
    return field(default_factory=lambda: {TARGET: f"aesweep.models.{target}"})


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _without_numbers(part: Part) -> Part:
    return {key: None if is_number(value) else value for key, value in part.items()}


@dataclass(frozen=True)
class ModelSpec(Section):
    family: str = "custom"
    code_size: int | None = 16
    """Unset, the code is `expansion` times as wide as the input."""
    expansion: float = 2
    hidden: tuple[int, ...] = (128, 64)
    activation: Activation = "relu"
    code_activation: Activation = "linear"
    output_activation: Literal["auto", "linear", "relu", "sigmoid", "tanh"] = "auto"
    tied: bool = False
    l1_weight: float = 0.0
    l1_layer: str = "code"
    l1_scaled: bool = False
    """Whether the L1 penalty weighs each unit by its effect on the output."""
    penalty_warmup_epochs: float = 0
    noise_factor: float = 0.0
    vary_noise: bool = False
    """Whether each sample draws its own level of noise, about `noise_factor`."""
    linear_path: bool = False
    """Whether PCA lies beside the network, so that training starts from its solution."""
    window: int | None = None
    """For series, `data.window`."""
    network: Part = _part("networks.dense.Dense")  # noqa: RUF009
    bottleneck: Part = _part("bottlenecks.Bottleneck")  # noqa: RUF009
    corruption: Part = _part("corruptions.Gaussian")  # noqa: RUF009
    loss: Part = _part("losses.SquaredError")  # noqa: RUF009
    penalties: dict[str, Part] = field(default_factory=dict)
    pretraining: Part | None = None

    def __post_init__(self) -> None:
        self._require("code_size", "hidden", low=1, high=1_000_000)
        self._require("l1_weight", "noise_factor", "penalty_warmup_epochs", low=0)
        self._require("expansion", low=0, high=1024, above=True)
        self._require("window", low=1, high=4096)

    def units(self, features: int) -> int:
        """The number of code units for an input of `features` values."""
        return self.code_size or max(1, round(self.expansion * features))

    @property
    def is_plain(self) -> bool:
        """Whether it trains for the error from clean input, and nothing else."""
        return not (self.noise_factor or self.l1_weight or self.penalties)

    def structure(self) -> ModelSpec:
        """This spec without the values that may differ between the members of a cohort."""
        return replace(
            self,
            family="",
            code_size=None,
            l1_weight=0.0,
            noise_factor=0.0,
            bottleneck=_without_numbers(self.bottleneck),
            penalties={name: _without_numbers(part) for name, part in self.penalties.items()},
        )


@dataclass(frozen=True)
class OptimizerSpec(Section):
    name: Literal["soap", "adam", "adamw", "rmsprop", "sgd"] = "adam"
    lr: float = 1e-3
    weight_decay: float = 0.0
    schedule: Literal["constant", "linear", "cosine", "one_cycle"] | Part = "constant"
    own: Part | None = None
    """The section's `_target_` with its further keys: any PyTorch optimiser, in place of `name`."""

    def __post_init__(self) -> None:
        self._require("lr", low=0, above=True)
        self._require("weight_decay", low=0)


@dataclass(frozen=True)
class TrainerSpec(Section):
    max_epochs: int = 20
    steps_per_epoch: int | None = None
    """Unset, an epoch is one pass over the training rows."""
    patience: int | None = None
    gradient_clip_val: float | None = None
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    devices: int = 1
    """Above 1, this many GPUs or CPU processes of one machine share each batch."""
    strategy: Literal["auto", "ddp", "ddp_find_unused_parameters_true"] = "auto"
    cuda_graphs: bool | None = None
    """Unset, steps on a GPU are replayed as graphs unless the trial has a user's own module or callback."""
    # float16 needs one loss scale for the whole cohort, through which a diverging member would harm the rest.
    precision: Literal["32-true", "bf16-mixed", "64-true"] = "32-true"
    deterministic: bool = False
    callbacks: dict[str, Part] = field(default_factory=dict)
    start_from: str | None = None
    """A model whose weights are the first ones."""

    def __post_init__(self) -> None:
        self._require("max_epochs", "patience", low=1, high=100_000)
        self._require("steps_per_epoch", low=1, high=1_000_000)
        self._require("gradient_clip_val", low=0, above=True)
        self._require("devices", low=1, high=64)
        if self.accelerator == "mps" and (self.devices > 1 or self.precision == "64-true"):
            raise ValueError("accelerator=mps has one device, and no float64")


@dataclass(frozen=True)
class EvaluationSpec(Section):
    noise_factor: float = 0.5
    """The Gaussian noise behind the `noisy_` metrics, the same for every trial."""
    metrics: tuple[str, ...] = ()
    """Metrics to compute beyond the standard ones."""
    custom_metrics: dict[str, Part] = field(default_factory=dict)
    """The user's own by name, each with a `_target_` and a `direction`."""
    monitor: str | None = None
    """The metric that early stopping watches: by default the sweep's first."""

    def __post_init__(self) -> None:
        self._require("noise_factor", low=0)


def returned_keys(count: int) -> list[str]:
    """The names of the values that a script's `main` returns."""
    return ["objective"] if count == 1 else [f"objective_{number}" for number in range(count)]


@dataclass(frozen=True)
class OwnTraining:
    """A trial that runs the user's own Lightning code."""

    runner: str
    """The module that runs it: see `trainables/lightning`."""
    config: dict[str, Any]
    root: str
    keys: tuple[str, ...]
    """What it must report."""
    hang_timeout: float
    monitors: dict[str, str]
    """The logged metric that stands for each returned value until the script ends."""
    trial: int = 0


@dataclass(frozen=True)
class TrialSpec(Section):
    model: ModelSpec = field(default_factory=ModelSpec)
    optimizer: OptimizerSpec = field(default_factory=OptimizerSpec)
    trainer: TrainerSpec = field(default_factory=TrainerSpec)
    evaluation: EvaluationSpec = field(default_factory=EvaluationSpec)
    batch_size: int = 64
    seed: int = 0
    metrics: dict[str, Metric] = field(default_factory=dict, repr=False)
    """Those of the tasks and of the user."""
    trainable: str = "aesweep.trainables.cohort.trainable.CohortTrainable"
    own: OwnTraining | None = None
    scored_every: int = 1
    """Epochs between validations."""

    def __post_init__(self) -> None:
        self._require("batch_size", low=1)
        self._require("seed", low=0, high=2**31 - 1)

    @property
    def automatic(self) -> bool:
        """Whether the trial trains alone under Lightning's automatic optimisation, as callbacks and any
        optimiser or scheduler expect."""
        parts = self.own, self.trainer.callbacks, self.optimizer.own
        return any(parts) or isinstance(self.optimizer.schedule, dict)

    def replicate(self, trial: int, seed: int) -> TrialSpec:
        return replace(self, seed=seed, own=self.own and replace(self.own, trial=trial))

    def cohort_key(self) -> str:
        """Equal for specs that can train together."""
        optimizer = replace(self.optimizer, lr=1.0, weight_decay=0.0)
        return repr(replace(self, model=self.model.structure(), optimizer=optimizer))


@dataclass(frozen=True)
class Domain:
    """What a model must know of its data: one sample's shape, and the range of the values."""

    shape: tuple[int, ...]
    low: float
    high: float

    @property
    def features(self) -> int:
        return math.prod(self.shape)

    @property
    def bounded(self) -> bool:
        """Whether the values lie in [0, 1], as pixels do."""
        return self.low >= 0 and self.high <= 1

    @property
    def is_image(self) -> bool:
        """Images have the shape (channels, height, width)."""
        return len(self.shape) == 3
