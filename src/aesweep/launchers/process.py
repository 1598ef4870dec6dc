"""One worker process, and the line to it."""

import atexit
import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from importlib import import_module
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name
from typing import Any

import psutil

from aesweep.environment import default_variables
from aesweep.errors import AesweepError
from aesweep.jobs import Job, JobContext, Killed, Rank
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.launchers.throttle import ThreadThrottle

# The platform's default. On Linux it is a fork server, which imports PyTorch once for all workers.
_CONTEXT: Any = multiprocessing.get_context(multiprocessing.get_all_start_methods()[0])
_STARTING = threading.Lock()
_ENVIRONMENT = {
    # Keep freed tensors' memory in the process: mapping it anew each step costs more than the arithmetic.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "OPENBLAS_NUM_THREADS": "1",
    # As fast as the default on an idle machine, and several times faster on a crowded one.
    "GOMP_SPINCOUNT": "10000",
    # Otherwise an import that looks for a GPU would leave CUDA unusable in every forked worker.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
}
_PRELOAD, _START_SECONDS = "aesweep.launchers.preload", 300
Threads = Callable[[], int]
"""How many threads a job may use now. It is asked again whenever the job makes progress."""


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    """Children get the workers' environment, and do not import the user's script, which may lack a guard."""
    with _STARTING, default_variables(_ENVIRONMENT):
        main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def warm_up() -> None:
    """Start the fork server, unless it runs already, without waiting for its imports."""
    if _CONTEXT.get_start_method() != "forkserver":
        return
    _CONTEXT.set_forkserver_preload([_PRELOAD])
    with _starting():
        resource_tracker.ensure_running()
        others = set(psutil.Process().children())
        # Ctrl-C reaches the whole process group. The server inherits this mask, and stays quiet.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            forkserver.ensure_running()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for child in set(psutil.Process().children()) - others:
            atexit.register(_end_server, child)


def _end_server(child: psutil.Process) -> None:
    """Left alone, it would finish its imports and tear them down again after the command has returned."""
    with contextlib.suppress(psutil.Error):
        if "multiprocessing.forkserver" in " ".join(child.cmdline()):
            child.kill()


class Worker:
    """Runs one job at a time in a process that starts on first use, and again after a death."""

    def __init__(self, hang_timeout: float, sees_gpus: bool = False) -> None:
        self._hang_timeout = hang_timeout
        self._hidden = {} if sees_gpus else {"CUDA_VISIBLE_DEVICES": ""}
        self._process: BaseProcess | None = None
        self._closed = False
        self._threads = _CONTEXT.RawValue("i", 1)

    def run[Result](
        self, job: Job[Result], gpu: int | None, threads: Threads, rank: Rank | None = None
    ) -> Result:
        try:
            if self._process is None or not self._process.is_alive():
                self._start()
            self._threads.value = threads()
            self._line.send((job, gpu, rank))
            while (reply := self._receive(max(self._hang_timeout, _START_SECONDS * job.forks))) is None:
                self._threads.value = threads()
        except TimeoutError:
            self._kill()
            raise WorkerLost(
                f"The worker made no progress for {self._hang_timeout:g} s, and was ended."
            ) from None
        except EOFError, OSError:
            raise WorkerLost(_death(self._kill())) from None
        result, error = reply
        if error:
            if gpu is not None:  # After some errors CUDA fails every later call in that process.
                self._kill()
            raise error
        return result  # type: ignore[no-any-return]

    def check[Result](self, job: Job[Result]) -> Result:
        """Run a short job whose failure is the user's to mend."""
        try:
            with contextlib.suppress(WorkerLost):  # Once may be no fault of the job's.
                return self.run(job, None, lambda: 1)
            return self.run(job, None, lambda: 1)
        except (WorkerLost, JobFailed) as error:
            raise AesweepError(f"Cannot build the model. {error}") from None

    def _start(self) -> None:
        self._line, far_end = _CONTEXT.Pipe()
        with _starting(), far_end:
            arguments = far_end, self._threads, os.environ | self._hidden
            process = _CONTEXT.Process(target=_serve, args=arguments, name="aesweep-worker")
            if self._closed:
                raise EOFError
            process.start()
            self._process = process
        self._receive(_START_SECONDS)

    def _receive(self, seconds: float) -> Any:
        if not self._line.poll(seconds):
            raise TimeoutError
        return self._line.recv()

    def _kill(self) -> int | None:
        """End the process, and return the exit code that it had or now has."""
        with _STARTING:
            process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.join()
        return process.exitcode

    def close(self) -> None:
        self._closed = True
        self._kill()


def _death(code: int | None) -> str:
    if code is not None and code < 0:
        hint = " (by a user, or for lack of memory)" if code == -9 else ""
        return f"The worker was killed by {signal.Signals(-code).name}{hint}."
    return f"The worker exited with code {code}."


def attempt[Result](job: Job[Result], context: JobContext) -> tuple[Result | None, Exception | None]:
    """Run a job in a worker. An error is returned in a form that any process can unpickle."""
    try:
        return job.run(context), None
    except AesweepError as error:
        return None, error
    except Killed as error:
        return None, WorkerLost(str(error))
    except Exception:
        return None, JobFailed(traceback.format_exc().strip())


def _serve(line: Connection, threads: Any, environment: dict[str, str]) -> None:
    os.environ.clear()  # The fork server's is that of the first sweep. CUDA reads it at its first use.
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    import_module(_PRELOAD)
    use_threads = resolve_name("aesweep.runtime.use_threads")
    throttle = ThreadThrottle()

    def heartbeat() -> None:
        line.send(None)
        use_threads(throttle.threads(threads.value))

    with contextlib.suppress(EOFError, OSError):
        line.send(None)
        while True:
            job, gpu, rank = line.recv()
            throttle.restart()
            if not job.forks:
                context = JobContext(gpu, throttle.threads(threads.value), heartbeat, rank)
            else:
                context = JobContext(gpu, threads.value, lambda: line.send(None), rank)
            line.send(attempt(job, context))


def _follow_parent() -> None:
    """A coordinator that is killed cannot end its workers, so they watch for it."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
