"""Real SLURM, Ray, PostgreSQL and MLflow servers on loopback."""

import contextlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

PASSWORD = "tr0ub4dor-horse"


def until(condition, seconds=240, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60, **options)
    return done.stdout.strip()


def end(process, grace=5):
    """End a process that a test started, and its descendants."""
    with contextlib.suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        if grace:
            process.terminate()
            psutil.wait_procs([process], grace)
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait(5)


class Service(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Not under pytest's folder: sockets need short paths, and PostgreSQL's user must get in.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.folder.chmod(0o755)

    def __enter__(self):
        try:
            self.start()
        except BaseException as error:
            for log in self.folder.glob("*.log"):
                error.add_note(f"{log.name}:\n{log.read_text()[-2000:]}")
            self.close()
            raise
        return self

    def daemon(self, name, *command, **options):
        with (self.folder / f"{name}.log").open("a") as log:
            options = {"cwd": self.folder, "stdout": log, "stderr": log} | options
            process = psutil.Popen(list(map(str, command)), **options)
        self.callback(end, process)
        return process


class Slurm(Service):
    def start(self):
        here, host = self.folder, socket.gethostname().partition(".")[0]
        (here / "key").touch(0o600)
        (here / "key").write_bytes(os.urandom(128))
        files = [f"--{name}-file={here}/{name}" for name in ("key", "pid", "seed")]
        self.daemon("munged", "munged", "-F", "-f", f"--socket={here}/munge", *files)
        until((here / "munge").exists, 20, "munged")
        (here / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            AuthInfo=socket={here}/munge,cred_expire=5
            SlurmUser=root
            StateSaveLocation={here}/state
            SlurmdSpoolDir={here}/spool
            SlurmctldPidFile={here}/slurmctld.pid
            SlurmdPidFile={here}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            SlurmdParameters=config_overrides
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SchedulerParameters=sched_interval=1,batch_sched_delay=0
            KillWait=5
            NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
            PartitionName=main Nodes={host} Default=YES
        """)
        self.environment = {"SLURM_CONF": str(here / "slurm.conf")}
        env = os.environ | self.environment
        self.daemon("slurmctld", "slurmctld", "-D", "-c", env=env)
        self.daemon("slurmd", "slurmd", "-D", env=env)
        until(lambda: output("sinfo", "-h", "-o", "%T", env=env) == "idle", 60, "the SLURM node")
        self.callback(self.clear)

    def run(self, *command):
        return output(*command, env=os.environ | self.environment)

    def jobs(self, state="all"):
        """The names of the jobs that have not ended, by id."""
        states = [] if state == "all" else [f"--states={state}"]
        return dict(line.split() for line in self.run("squeue", "-hr", "-o", "%i %j", *states).splitlines())

    def clear(self):
        self.run("scancel", "--partition=main")
        until(lambda: not self.jobs(), 60, "SLURM's queue to empty")


class Deaf(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Refuses every request, in silence."""


class Ray(Service):
    """Two nodes with a CPU each, from which `hidden` cannot be seen."""

    def __init__(self, hidden):
        super().__init__()
        self.hidden = hidden

    def start(self):
        mock = http.server.HTTPServer(("127.0.0.1", 0), Deaf)
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        self.callback(mock.server_close)
        self.callback(mock.shutdown)
        # Each of these keeps Ray from an outside address: a DNS server, cloud metadata and usage reports.
        (self.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.environment = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{mock.server_port}",
            "HOME": str(self.folder),
            "RAY_TMPDIR": str(self.folder),
        }
        hide = ["unshare", "--mount", "sh", "-euc", 'mount -t tmpfs none "$0"; exec "$@"', self.hidden]
        self.nodes = self.daemon(
            "ray",
            *hide,
            sys.executable,
            Path(__file__).with_name("ray_nodes.py"),
            env=os.environ | self.environment | {"TMPDIR": str(self.folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = self.tell("address")

    def tell(self, order):
        print(order, file=self.nodes.stdin, flush=True)
        answer = self.nodes.stdout.readline().strip()
        assert answer, f"Ray's nodes did not answer '{order}'."
        return answer


class TeamServer(Service):
    """PostgreSQL behind a password, and an MLflow server on it that proxies artifacts."""

    def start(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        home, port = self.folder / "postgres", free_port()
        home.mkdir()
        shutil.chown(home, "postgres")
        (self.folder / "password").write_text(PASSWORD)
        init = [
            "--auth=scram-sha-256",
            f"--pwfile={self.folder}/password",
            "--no-sync",
            "-U",
            "team",
            "-E",
            "UTF8",
        ]
        subprocess.run(
            [programs / "initdb", home, *init], user="postgres", cwd=home, check=True, capture_output=True
        )
        settings = ["-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        self.daemon("postgres", programs / "postgres", "-D", home, *settings, user="postgres")
        server = f"postgresql://team:{PASSWORD}@127.0.0.1:{port}"
        until(
            lambda: "accepting" in output(programs / "pg_isready", "-h", "127.0.0.1", "-p", port),
            60,
            "PostgreSQL",
        )
        output(
            programs / "psql",
            f"{server}/postgres",
            "-c",
            "CREATE DATABASE mlflow",
            "-c",
            "CREATE DATABASE optuna",
        )
        self.backend, self.storage, self.port = f"{server}/mlflow", f"{server}/optuna", free_port()
        self.start_mlflow()

    def start_mlflow(self):
        self.mlflow = self.daemon(
            "mlflow",
            *(
                sys.executable,
                "-m",
                "mlflow",
                "server",
                "--host=127.0.0.1",
                f"--port={self.port}",
                "--workers=1",
            ),
            "--uvicorn-opts=--lifespan off",  # Its start-up hook would connect to Docker's socket.
            f"--backend-store-uri={self.backend}",
            f"--artifacts-destination={self.folder}/artifacts",
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        )
        until(lambda: listens(self.port), 180, "the MLflow server")
