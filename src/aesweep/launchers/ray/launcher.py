"""The coordinator's side: a thread tends each actor, and replaces it when its node is lost."""

import contextlib
import logging
import queue
import socket
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from aesweep.errors import AesweepError, ConfigError
from aesweep.jobs import Job
from aesweep.launchers.base import notice
from aesweep.launchers.ray.actors import Worker
from aesweep.launchers.ray.spec import Ray
from aesweep.launchers.ray.staging import Node
from aesweep.launchers.remote import FALSE_STARTS, PATIENCE_SECONDS, RemoteLauncher, Ticket

WAKE_SECONDS, CONNECT_SECONDS = 0.5, 10


class _Closed(Exception):
    """The launcher was closed while a thread waited."""


def _connect(address: str) -> None:
    try:
        if address != "auto":  # Ray itself would go on trying for many minutes.
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not parts.port:
                raise ConfigError(f"launcher.address={address} needs a port, as in HOST:6379.")
            socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise AesweepError(
            f"Cannot join a Ray cluster at launcher.address={address}: {error}\n"
            "aesweep starts none. Run it on a node of one, such as after: ray start --head"
        ) from None


def _seats(needs: dict[str, float]) -> int:
    """How many workers the cluster has room for. None can span two nodes."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    return sum(
        min(int(has.get(key, 0) / need + 1e-9) for key, need in needs.items() if need) for has in nodes
    )


class RayLauncher(RemoteLauncher):
    def __init__(self, spec: Ray, address: str, root: Path, accelerator: str, devices: int = 1) -> None:
        super().__init__(spec)
        self._spec, self._root, self._cpus = spec, root, spec.cpus * devices
        self._tickets: queue.SimpleQueue[Ticket] = queue.SimpleQueue()
        self._jobs: set[Future[Any]] = set()
        self._nodes: dict[str, Node] = {}
        self._threads: list[threading.Thread] = []
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._ready: set[threading.Thread] = set()
        self._given_up, self._waiting_since = 0, time.monotonic()
        self._connected = not ray.is_initialized()  # A notebook's own connection is used, and left open.
        if self._connected:
            _connect(address)
        try:
            self._size(accelerator, devices)
        except BaseException:
            self.close()
            raise

    def _size(self, accelerator: str, devices: int) -> None:
        spec = self._spec
        wanted = accelerator in ("gpu", "cuda") or (
            accelerator == "auto" and "GPU" in ray.cluster_resources()
        )
        self._gpus = devices * wanted if spec.gpus is None else spec.gpus
        self.gpu_memory = spec.memory_of(self._gpus, accelerator, devices)
        self._needs = {"CPU": self._cpus, "GPU": self._gpus, **spec.resources}
        self.workers = spec.workers or _seats(self._needs)
        if not self.workers:
            raise ConfigError(
                f"No node of the Ray cluster has a worker's {self._needs}. If the cluster grows on demand, "
                "set launcher.workers."
            )

    def submit[Result](self, job: Job[Result]) -> Future[Result]:
        self._tickets.put(ticket := Ticket(job))
        self._jobs = {each for each in self._jobs if not each.done()} | {ticket.future}
        # Actors are made as they are needed, so a single run does not take the whole cluster.
        if len(self._threads) < min(self.workers, len(self._jobs)):
            self._threads.append(threading.Thread(target=self._tend, daemon=True))
            self._threads[-1].start()
        return ticket.future

    def _get(self, call: Any) -> Any:
        while not self._stop.is_set():
            with contextlib.suppress(GetTimeoutError):
                return ray.get(call, timeout=WAKE_SECONDS)
            if self._ready:
                self._waiting_since = time.monotonic()
            elif time.monotonic() - self._waiting_since > PATIENCE_SECONDS:
                self._waiting_since = float("inf")
                notice(f"Waiting for Ray to start a worker with {self._needs}.")
        raise _Closed

    def _next(self) -> Ticket:
        while not self._stop.is_set():
            with contextlib.suppress(queue.Empty):
                return self._tickets.get(timeout=WAKE_SECONDS)
        raise _Closed

    def _tend(self) -> None:
        with contextlib.suppress(_Closed):
            false_starts = 0
            while false_starts < FALSE_STARTS:
                failure = self._live()
                false_starts = false_starts + 1 if failure else 0
            with self._lock:
                self._given_up += 1
            while not self._stop.wait(WAKE_SECONDS):  # While others work, one bad node ends nothing.
                while self._given_up == len(self._threads):
                    self._next().future.set_exception(AesweepError(f"Ray's workers cannot start.\n{failure}"))

    def _live(self) -> BaseException | None:
        """Make an actor and give it jobs until it dies. Return any error that kept it from starting."""
        spec, thread = self._spec, threading.current_thread()
        options = {"num_cpus": self._cpus, "num_gpus": self._gpus, "resources": spec.resources}
        actor: Any = ray.remote(Worker).options(**options).remote(self._gpus, self._cpus, spec.hang_timeout)
        try:
            node_id, where = self._get(actor.locate.remote())
            with self._lock:
                if node_id not in self._nodes:
                    self._nodes[node_id] = Node(node_id, self._get)
                node = self._nodes[node_id]
            self._get(actor.prepare.remote(node.code(self._root)))
            self._ready.add(thread)
            while self._run(self._next(), actor, node, where):
                pass
            return None
        except (RayError, OSError) as error:
            return error.cause if isinstance(error, RayTaskError) else error
        finally:
            self._ready.discard(thread)
            ray.kill(actor)

    def _run(self, ticket: Ticket, actor: Any, node: Node, where: str) -> bool:
        """Whether the actor is still there afterwards."""
        try:
            result, error = self._get(actor.run.remote(ticket.job, node.data(ticket.job.data)))
            if error:  # A dying node can lose its copy of the data first, which is no fault of the job's.
                self._get(node.cache.folder.remote())
        except (RayError, OSError) as lost:
            if ticket.may_retry(f"{where}\n{str(lost).strip()}"):
                self._tickets.put(ticket)
            return False
        self.deliver(ticket, result, error, where)
        return True

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        super().close()
        for node in self._nodes.values():
            ray.kill(node.cache)
        if self._connected:
            ray.shutdown()
