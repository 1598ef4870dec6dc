"""Holds a Ray cluster of two nodes, and answers each line of input: `address`, `kill`, `add` or `gpu`."""

import sys

from ray.cluster_utils import Cluster

NODE = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}

cluster = Cluster(True, head_node_args=NODE | {"include_dashboard": False, "_system_config": QUICK_TO_NOTICE})
second = cluster.add_node(**NODE)
for order in sys.stdin:
    if order == "kill\n":
        cluster.remove_node(second, allow_graceful=False)
    elif order == "add\n":
        second = cluster.add_node(**NODE)
    elif order == "gpu\n":  # One that Ray counts and PyTorch cannot find.
        cluster.add_node(**NODE | {"num_cpus": 3, "num_gpus": 1})
    print(cluster.address, flush=True)
