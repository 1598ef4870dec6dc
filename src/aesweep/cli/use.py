"""The commands that use a trained model."""

import argparse
import sys
from typing import Any

from aesweep.imports import lasting

MODEL = "a sweep's name (its winner), NAME/TRIAL, an MLflow model URI or an exported folder"
SAMPLES = "a table, a .npy or .npz file, an image or a folder of images"
ROWS = ".csv, .tsv, .parquet, .xlsx, .npy or .npz"
LIKE_INPUT = "a file of the data's kind; for images also .npy, or a new folder"


def add_commands(commands: Any) -> None:
    def add(name: str, summary: str, source: str | None, output: str, run: Any) -> Any:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.add_argument("model", metavar="MODEL", help=MODEL)
        if source:
            command.add_argument("input", metavar="INPUT", help=source)
        command.add_argument("-o", "--output", required=True, help=output)
        command.set_defaults(run=lambda arguments: _use(arguments, run))
        return command

    add("encode", "write each sample's code", SAMPLES, ROWS, _encode)
    rebuild = add("reconstruct", "rebuild samples, and fill in their gaps", SAMPLES, LIKE_INPUT, _reconstruct)
    rebuild.add_argument("--fill", action="store_true", help="change nothing but the missing values")
    add("denoise", "clean noisy samples", SAMPLES, LIKE_INPUT, _denoise)
    score = add("score", "score and flag anomalies, and name their causes", SAMPLES, ROWS, _score)
    score.add_argument("--parts", action="store_true", help="add every column's or pixel's part of the score")
    sample = add("sample", "generate new samples", None, LIKE_INPUT, _sample)
    sample.add_argument("-n", "--count", type=int, default=16, help="how many (default: 16)")
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument(
        "--mixture", action="store_true", help="use the fitted mixture even if there is a prior"
    )
    compress = add("compress", "write samples as entropy-coded codes (lossy)", SAMPLES, "any name", _compress)
    compress.add_argument(
        "--coarseness", type=float, default=1.0, help="above 1 is smaller, below 1 more exact (default: 1)"
    )
    add("decompress", "restore compressed samples", "a file from compress", LIKE_INPUT, _decompress)
    add("export", "write a self-contained model", None, "a new folder, or FILE.onnx", _export)

    register = commands.add_parser("register", help="add a sweep's winner to MLflow's model registry")
    register.add_argument("sweep", metavar="NAME")
    register.add_argument("--as", dest="name", help="the registered model's name (default: the sweep's)")
    register.add_argument("--alias", help="such as champion")
    register.set_defaults(run=_register)


def _use(arguments: argparse.Namespace, run: Any) -> None:
    import aesweep

    with lasting():
        model = aesweep.load(arguments.model)
    from aesweep.models.matmul import choose_library

    choose_library()  # It holds for the whole process, so a Python caller's is left alone.
    remark = run(model, arguments)
    print(f"Wrote {arguments.output}{remark or ''}")


def _encode(model: Any, arguments: argparse.Namespace) -> None:
    model.encode(arguments.input, arguments.output)


def _reconstruct(model: Any, arguments: argparse.Namespace) -> None:
    model.reconstruct(arguments.input, arguments.output, fill=arguments.fill)


def _denoise(model: Any, arguments: argparse.Namespace) -> None:
    model.denoise(arguments.input, arguments.output)
    if not model.engine.model.corrupts:
        print(
            "This model trained without noise. One with model.noise_factor denoises better.", file=sys.stderr
        )


def _score(model: Any, arguments: argparse.Namespace) -> str:
    model.score(arguments.input, arguments.output, parts=arguments.parts)
    rate = model.bundle.card["findings"]["false_alarms"]
    return f"\nScores above {model.threshold:.4g} are flagged, as about {rate:.1%} of normal samples will be."


def _sample(model: Any, arguments: argparse.Namespace) -> None:
    model.sample(arguments.count, arguments.output, seed=arguments.seed, mixture=arguments.mixture)


def _compress(model: Any, arguments: argparse.Namespace) -> str:
    done = model.compress(arguments.input, arguments.output, coarseness=arguments.coarseness)
    return (
        f"\n{done.samples:,} samples in {done.bytes:,} bytes, {done.bytes / done.samples:.3g} each, with "
        f"mean squared error {done.mse:.4g}. Only this model can decompress it."
    )


def _decompress(model: Any, arguments: argparse.Namespace) -> None:
    model.decompress(arguments.input, arguments.output)


def _export(model: Any, arguments: argparse.Namespace) -> None:
    model.export(arguments.output)


def _register(arguments: argparse.Namespace) -> None:
    import aesweep

    print(aesweep.register(arguments.sweep, arguments.name, arguments.alias))
