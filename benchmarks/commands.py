"""Every command, the Python calls and the served model, on small inputs and on ten times as much.

Each command is a whole process. The floors, `python` doing nothing and importing PyTorch, are timed first.
"""

import argparse
import base64
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import requests
from measure import AESWEEP, measure
from PIL import Image

import aesweep


def table(size, random):
    """5,000 rows, ever wider."""
    values = np.tanh(random.normal(size=(5000, 8)) @ random.normal(size=(8, 200 * size))).round(4)
    frame = pd.DataFrame(values).add_prefix("x").assign(kind=random.choice(["red", "green", "blue"], 5000))
    frame.to_csv("input.csv", index=False)
    return "input.csv", ["data=table"], frame


def images(size, random):
    """128 pixels a side, in colour."""
    Path("input").mkdir()
    for number in range(200 * size):
        coarse = Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8))
        coarse.resize((128, 128), Image.Resampling.BICUBIC).save(f"input/{number}.jpg")
    return (
        "input",
        ["data=images", "model=convolutional"],
        random.random((100, 128, 128, 3), np.float32) * 255,
    )


def ratings(size, random):
    count = 100_000 * size
    users, items = (
        random.integers(0, 1000 * size, count),
        (random.random(count) ** 2 * 500 * size).astype(int),
    )
    frame = pd.DataFrame({"user": users, "item": items, "rating": 1 + (users % 3 + items % 3) % 5})
    frame.to_csv("input.csv", index=False)
    return "input.csv", ["data=ratings", "model=autorec"], frame[["user", "item"]].astype(str)


def commands(kind, path, settings):
    search = [f"data.path={path}", *settings, "model.code_size=8,16", "trainer.max_epochs=2"]
    yield "sweep: 2 trials, 2 epochs", ["train", "-m", "name=it", *search]
    yield "status", ["status", "it"]
    yield "report", ["report", "it"]
    yield "export", ["export", "it", "-o", "exported"]
    if kind is ratings:
        yield "recommend", ["recommend", "it", "--user", "7"]
        yield "predict", ["predict", "it", path, "-o", "predicted.csv"]
        return
    suffix = Path(path).suffix
    outputs = {
        "encode": "codes.csv",
        "score": "scores.csv",
        "reconstruct": f"rebuilt{suffix}",
        "compress": "packed",
    }
    for verb, output in outputs.items():
        yield verb, [verb, "it", path, "-o", output]
    yield "decompress", ["decompress", "it", "packed", "-o", f"unpacked{suffix}"]
    yield "sample", ["sample", "it", "-o", f"drawn{suffix}"]


def milliseconds(call):
    """The median of five, after one to warm up."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return f"{np.median(times[1:]) * 1000:.1f} ms"


@contextlib.contextmanager
def served(uri):
    """Yields a function that posts a request's body."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"mlflow models serve --env-manager local -m {uri} -h 127.0.0.1 -p {port}".split()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server, session = psutil.Popen(command, env=os.environ | {"PATH": path}, **quiet), requests.Session()
    session.trust_env, session.headers["Content-Type"] = False, "application/json"
    try:
        while server.poll() is None:
            with contextlib.suppress(requests.ConnectionError):
                if session.get(f"http://127.0.0.1:{port}/ping").ok:
                    break
            time.sleep(0.2)
        yield lambda body: session.post(f"http://127.0.0.1:{port}/invocations", body).raise_for_status()
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


def calls(kind, samples):
    model = aesweep.load("it")
    verb = model.predict if kind is ratings else model.reconstruct
    with served(aesweep.register("it")) as post:
        for count in (1, 10 if kind is images else 100):
            some = samples[:count]
            if kind is images:
                files = [base64.b64encode(Path(f"input/{n}.jpg").read_bytes()).decode() for n in range(count)]
                body, pixels = (json.dumps({"inputs": each}) for each in (files, some.round().tolist()))
                yield f"served, {count} as numbers", milliseconds(lambda pixels=pixels: post(pixels))
            else:
                body = f'{{"dataframe_split": {some.to_json(orient="split", index=False)}}}'
            yield f"Python, {count} at once", milliseconds(lambda some=some: verb(some))
            yield f"served, {count} at once", milliseconds(lambda body=body: post(body))


def main():
    kinds = {kind.__name__: kind for kind in (table, images, ratings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(kinds))
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    wrong = (
        f"import subprocess; assert subprocess.run({[*AESWEEP, 'train', 'model.cod_size=2']}).returncode == 2"
    )
    for label, command in {
        "python": [sys.executable, "-c", ""],
        "import torch": [sys.executable, "-c", "import torch"],
        "--help": [*AESWEEP, "--help"],
        "a config error": [sys.executable, "-c", wrong],
    }.items():
        print(f"{label}: {min(measure(command).seconds for _ in range(3)):.2f} s", flush=True)
    for name in arguments.kinds:
        for size in arguments.sizes:
            column = {}
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                path, settings, samples = kinds[name](size, np.random.default_rng(0))
                for label, words in commands(kinds[name], path, settings):
                    done = measure([*AESWEEP, *words], folder)
                    column[label] = f"{done.seconds:.1f} s" + f", {done.gigabytes:.1f} GB" * (
                        done.seconds > 4
                    )
                column |= calls(kinds[name], samples)
            print(f"\n{name}, {size}x\n{pd.Series(column).to_string()}", flush=True)


if __name__ == "__main__":
    main()
