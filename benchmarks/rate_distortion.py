"""Bytes an image on Fashion-MNIST's test set at one PSNR, beside PCA with the same coder, JPEG and WebP.

python benchmarks/rate_distortion.py [FOLDER] [--psnr 20] [--work FOLDER]

PSNR is the mean over images. Every method's own knob is bisected until it just reaches the target. aesweep's
trial is chosen on validation figures, and its bytes are those of the file that `compress` writes.
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import FASHION_MNIST
from PIL import Image

import aesweep
from aesweep.data.named import read_idx
from aesweep.tasks.compression.quantiser import Coder, Quantiser

SIDE = 100
"""Images along each side of the sheet that JPEG and WebP code as one picture."""


def psnr(restored, images):
    errors = np.square(np.asarray(restored, float).reshape(images.shape) - images).mean((1, 2))
    return np.mean(10 * np.log10(255**2 / errors.clip(1e-4)))


def at_target(code, good, bad, images, target, rounds):
    """`code(knob)` gives the bytes and the restored images. Returns bytes an image and the PSNR."""
    for _ in range(rounds):
        middle = (good * bad) ** 0.5
        good, bad = (middle, bad) if psnr(code(middle)[1], images) >= target else (good, middle)
    size, restored = code(good)
    return size / len(images), psnr(restored, images)


def autoencoder(model, images):
    def code(coarseness):
        done = model.compress(images, "test.aesz", coarseness=coarseness)
        return done.bytes, model.decompress("test.aesz")

    return code


def principal_components(train, images, counts=(64, 128)):
    rows, test = (each.reshape(len(each), -1).astype(np.float32) for each in (train, images))
    mean = rows.mean(0)
    axes = np.linalg.eigh(np.cov(rows.T))[1][:, ::-1].astype(np.float32)

    def coder_of(count):
        basis = axes[:, :count]
        codes, test_codes = (rows - mean) @ basis, (test - mean) @ basis
        error = np.square(codes @ basis.T + mean - rows).sum(1).mean()
        quantiser = Quantiser.fit(codes, np.eye(count), error)

        def code(coarseness):
            coder = Coder(quantiser, coarseness)
            packed = coder.pack(coder.round(test_codes))
            restored = coder.codes(coder.unpack(packed, len(test))) @ basis.T + mean
            return len(packed), restored.clip(0, 255).round()

        return code

    return {count: coder_of(count) for count in counts}


def tiled(images, kind, **options):
    size = images.shape[1]
    sheet = Image.fromarray(images.reshape(SIDE, SIDE, size, size).swapaxes(1, 2).reshape(SIDE * size, -1))

    def code(quality):
        sheet.save(file := io.BytesIO(), kind, quality=round(quality) - 1, **options)
        length = file.tell()
        restored = np.asarray(Image.open(file).convert("L")).reshape(SIDE, size, SIDE, size)
        return length, restored.swapaxes(1, 2)

    return code


def main(arguments):
    train, images = (
        read_idx(arguments.folder / f"{name}-images-idx3-ubyte.gz") for name in ("train", "t10k")
    )
    target, started = arguments.psnr, time.perf_counter()
    goal = {"objectives": "val/bytes", "constraints": f"val/coded_psnr>={target}"}
    done = aesweep.sweep("compression", {"data.root": str(arguments.folder)}, sweep=goal, quiet=True)
    print(f"{done}, in {time.perf_counter() - started:.0f} s")
    print(done.trials[["model.bottleneck.beta", "val/bytes", "val/coded_psnr"]].to_string())
    weights = sum(array.nbytes for array in done.model.bundle.arrays.values())

    def show(label, code, good, bad, rounds):
        size, reached = at_target(code, good, bad, images, target, rounds)
        print(f"{label}: {size:.2f} bytes an image at {reached:.2f} dB", flush=True)

    show(f"aesweep ({weights / 1e6:.1f} MB model)", autoencoder(done.model, images), 0.25, 4, 8)
    for count, code in principal_components(train, images).items():
        show(f"PCA, {count} components ({count * 784 * 4 / 1e6:.1f} MB)", code, 0.25, 8, 8)
    show("JPEG", tiled(images, "JPEG", optimize=True), 32, 1, 6)
    show("WebP", tiled(images, "WEBP"), 16, 1, 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", default=FASHION_MNIST, type=lambda text: Path(text).absolute())
    parser.add_argument("--psnr", type=float, default=20)
    parser.add_argument("--work", help="a working folder to keep, in which a second run trains nothing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(arguments.work or scratch):
        main(arguments)
