"""Ray Tune with Optuna and ASHA around the hand-tuned loop. It logs each epoch's time and error.

python -m peers.ray_tune DATA SEED SECONDS EPOCHS plain|tutored

By default Ray asks a public DNS server for its own address, probes cloud metadata services and reports its
usage. The settings here keep it on loopback.
"""

import os
import sys
import threading
import time
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

STARTED = time.perf_counter()
usage_sink = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)
threading.Thread(target=usage_sink.serve_forever, daemon=True).start()
Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
os.environ |= {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{usage_sink.server_port}",
    "HOME": str(Path.cwd()),
    "RAY_TMPDIR": str(Path.cwd()),
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}

import ray  # noqa: E402
from peers.workloads import WORKLOADS  # noqa: E402
from ray import tune  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402
from ray.tune.schedulers import ASHAScheduler  # noqa: E402
from ray.tune.search.optuna import OptunaSearch  # noqa: E402


def trainable(config, train, val, tutored):
    import torch
    from peers.hand_tuned import epochs

    with warnings.catch_warnings(action="ignore"):  # The arrays are Ray's shared, read-only copies.
        train, val = torch.from_numpy(train), torch.from_numpy(val)
    point = config["code_size"], config["l1_weight"], config["noise_factor"]
    for scores in epochs(WORKLOADS["image"], train, val, point, tutored):
        tune.report({"error": (scores["val/mse"] + scores["val/noisy_mse"]) / 2})


class Clock(tune.Stopper):
    def __init__(self, seconds):
        self.seconds, self.log = seconds, Path("errors.txt").absolute()

    def __call__(self, trial, result):
        if not self.stop_all():
            with self.log.open("a") as log:
                print(time.perf_counter() - STARTED, result["error"], file=log)
        return self.stop_all()

    def stop_all(self):
        return time.perf_counter() - STARTED > self.seconds


def main(data, seed, seconds, epochs, variant):
    workload, cores = WORKLOADS["image"], len(os.sched_getaffinity(0))
    head = {"num_cpus": cores, "num_gpus": 0, "node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster = Cluster(True, head_node_args=head)
    ray.init(cluster.address)
    train, val = workload.load(data)
    search = tune.TuneConfig(
        metric="error",
        mode="min",
        search_alg=OptunaSearch(seed=int(seed)),
        scheduler=ASHAScheduler(max_t=int(epochs), grace_period=1, reduction_factor=3),
        num_samples=-1,
        max_concurrent_trials=cores,
        reuse_actors=True,
    )
    space = {
        "code_size": tune.randint(2, workload.largest_code + 1),
        "l1_weight": tune.loguniform(1e-6, 1e-3),
        "noise_factor": tune.uniform(0, 0.5),
    }
    run = tune.RunConfig(storage_path=str(Path.cwd()), stop=Clock(float(seconds)), verbose=0)
    trainer = tune.with_parameters(trainable, train=train, val=val, tutored=variant == "tutored")
    tune.Tuner(trainer, param_space=space, tune_config=search, run_config=run).fit()
    ray.shutdown()
    cluster.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
