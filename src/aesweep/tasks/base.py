"""What a task declares. Functions are named and not imported, so that `aesweep --help` can list the verbs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from aesweep.metrics import Catalog

if TYPE_CHECKING:
    from aesweep.store.results import Results

SAMPLES = "a table, a .npy or .npz file, an image or a folder of images"
ROWS = ".csv, .tsv, .parquet, .xlsx, .npy or .npz"
LIKE_INPUT = "a file of the data's kind; for images also .npy, or a new folder"


@dataclass(frozen=True)
class Option:
    """A keyword of a verb, on the command line. Without a default it is required text."""

    name: str
    help: str
    default: bool | int | float | str | None = None
    letter: str = ""


@dataclass(frozen=True)
class Verb:
    """A method of loaded models, and a command."""

    name: str
    function: str
    """It takes the `Trained` model, any input, and `output` and the options by keyword."""
    summary: str
    input: str | None = SAMPLES
    output: str | None = LIKE_INPUT
    """The help for each, or None if it takes none."""
    options: tuple[Option, ...] = ()
    remark: str | None = None
    """A function of the `Trained` model and the result, which prints what the command has to add."""
    gives: Literal["samples", "numbers"] | Mapping[str, str] = "samples"
    """For a served model's signature: samples like the input, a number for each, or MLflow's types by
    column."""

    is_command: bool = True
    """False if the command of this name does more than call it."""


@dataclass(frozen=True)
class Baseline:
    name: str = "PCA"
    function: str = "aesweep.evaluation.baselines.pca_errors"
    """See `evaluation.jobs.Baselines`."""


@dataclass(frozen=True)
class Task:
    name: str
    command: str = "encode {} INPUT -o codes.csv"
    """What to type to use the winner, with {} for the sweep's name."""
    metrics: Catalog = field(default_factory=dict)
    baseline: Baseline | None = Baseline()
    wants_low_error: bool = True
    """Whether the winner is judged against the baseline's error, and advised on how to lower its own."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """What is fitted to the data after training: functions from a `Trained` model, a `Dataset` and a
    heartbeat to arrays by name. Those named `test/...` are logged as metrics."""
    carries: tuple[str, ...] = ("imputer", "detector")
    """The extras, of any task, that its models are given at once. Others are fitted on first use."""
    verbs: tuple[Verb, ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Of loaded models: functions of the `Trained` model."""
    served: tuple[str, ...] = ("reconstruct", "denoise", "encode", "score")
    """The verbs that a served model offers, the default first."""
    section: str | None = None
    """A function from the sweep's `Results` and the winner's `Bundle` to the report's `Section`."""
    shows_samples: bool = True
    """Whether the report has the finalists' reconstructions and codes."""
    graph: str = "aesweep.inference.onnx_graph.of_samples"
    """A function from the `Trained` model to the `Graph` that its ONNX file holds."""
    exports: str | None = None
    """A function of the `Trained` model and an exported folder, which adds files for other programs."""
    restates: tuple[str, ...] = ()
    """Trials' metrics that the report leaves out, because the section has the whole model's."""
    pool: str | None = None
    """A function from the `Results` to the trials that join the winner in its model."""
    refit: str | None = None
    """A function that makes a copy of the prepared data train on every row, given the `Bundle` and that
    folder. The model's trials are then trained again on it."""
    delivers: str | None = None
    """Where the winner is no autoencoder, and so has no bundle: a function from the `Results` to the files
    that it has written in its place."""
    sweep_file: str | None = None
    auto: str | None = None
    """For `aesweep auto`: a sweep file, and a function from a `Budget` to the settings that suit the data."""
    kind: str | None = None
    """The kind of data for which `aesweep auto` chooses it unasked."""
    claims: Callable[[Results], bool] = lambda results: True
    priority: int = 0
    """Of the shipped tasks that claim a sweep, the highest has it."""

    @property
    def is_a_purpose(self) -> bool:
        """Whether `aesweep auto --for` takes its name."""
        return bool(self.auto or self.sweep_file) and not self.pool
