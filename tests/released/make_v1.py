"""Makes the files in `v1/`. Run it in an empty folder, with aesweep installed from commit e463ed3."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import aesweep
from aesweep.store.folder import SweepFolder

SMALL = ["model.hidden=[8]", "model.code_size=3"]
GRID = ["data=table", "model.hidden=[8]", "model.code_size=2,3", "trainer.max_epochs=40"]
COMMANDS = {
    "finished": ["sweep", "anomaly", "name=finished", "data.path=meters.csv", "data.label=state", *SMALL],
    "images": ["train", "name=images", "data=images", "data.path=images.npy", "model=variational", *SMALL],
    "ratings": ["sweep", "recommend", "name=ratings", "data.path=ratings.csv", "sweep.n_trials=2"],
    "interrupted": ["train", "-m", "name=interrupted", "model=denoising", "data.path=meters.csv", *GRID],
    "unnamed": ["train", "-m", "data.path=untidy.csv", *GRID],
}


def write_inputs():
    random = np.random.default_rng(0)
    load = random.uniform(1, 5, 240)
    table = pd.DataFrame({"id": [f"m{n}" for n in range(240)], "volts": 230 - 2 * load, "amps": load})
    table["watts"] = 230 * load + random.normal(0, 5, 240)
    table["gear"] = np.where(load > 3, "high", "low")
    table["state"] = np.where(np.arange(240) % 20, "ok", "fault")
    table.loc[table.state == "fault", "watts"] += 300
    table.round(3).to_csv("meters.csv", index=False)
    untidy = table.round(3).assign(site="north", amps=table.amps.round(3).mask(table.index % 9 == 0))
    pd.concat([untidy[:100], untidy[:100]]).to_csv("untidy.csv", index=False)
    np.save("images.npy", (255 * random.dirichlet([0.3] * 3, 120) @ random.random((3, 36))).astype(np.uint8))
    np.save("images.npy", np.load("images.npy").reshape(-1, 6, 6))
    user, item = np.nonzero(random.random((40, 20)) < 0.6)
    rating = np.where(user % 2 == item % 2, 4, 2) + random.integers(-1, 2, len(user))
    pd.DataFrame({"user": user, "item": item, "rating": rating}).to_csv("ratings.csv", index=False)


def start(arguments, folder="."):
    return subprocess.Popen([sys.executable, "-m", "aesweep", *arguments], cwd=folder)


def interrupt(arguments):
    before = set(Path("outputs").glob("*/sweep.db"))
    process = start([*arguments, "launcher.segment_seconds=0"])
    while not (new := set(Path("outputs").glob("*/sweep.db")) - before):
        time.sleep(0.01)
    folder = SweepFolder(new.pop().parent.name)
    while not any(trial.members[0].epoch > 3 for trial in folder.ledger.trials()):
        time.sleep(0.01)
    process.terminate()
    process.wait()
    return folder.name


def main():
    write_inputs()
    for name in ("finished", "images", "ratings"):
        assert not start([*COMMANDS[name], "model.code_size=3"]).wait()
    names = {key: interrupt(COMMANDS[key]) for key in ("interrupted", "unnamed")}
    shutil.copytree(".", "../finishing")
    endings = {}
    for key, name in names.items():
        assert not start(COMMANDS[key], "../finishing").wait()
        errors = pd.read_csv(f"../finishing/outputs/{name}/trials.csv")["val/mse"].tolist()
        endings[key] = {"command": COMMANDS[key], "name": name, "val/mse": errors}
    Path("endings.json").write_text(json.dumps(endings, indent=1))
    table, images, ratings = map(aesweep.load, ("finished", "images", "ratings"))
    for name, model in (("table", table), ("images", images), ("ratings", ratings)):
        model.export(f"exported/{name}")
    table.compress("meters.csv", "meters.aesz")
    np.savez_compressed(
        "expected.npz",
        table_codes=table.encode("meters.csv"),
        table_scores=table.score("meters.csv").score,
        table_samples=table.sample(5)[["volts", "amps", "watts"]],
        image_codes=images.encode("images.npy"),
        image_scores=images.score("images.npy").score,
        predictions=ratings.predict("ratings.csv"),
        decompressed=table.decompress("meters.aesz")[["volts", "amps", "watts"]],
    )
    # MLflow's store holds absolute paths, and the rest is rebuilt from the ledger.
    for pattern in ("mlruns", "mlflow.db*", "outputs/images", "outputs/*/paper", "outputs/*/report.html"):
        for path in Path().glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path in [*Path("outputs").glob("*/optuna.db"), *Path("outputs").rglob("*lock")]:
        path.unlink()


main()
