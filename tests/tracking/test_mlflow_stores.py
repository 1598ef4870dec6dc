"""Stores that are not this MLflow's, or that say no."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import RestException

import aesweep
from aesweep.errors import ConfigError

QUICK = ("name=quick", "model.hidden=[8]", "trainer.max_epochs=1")


@pytest.mark.parametrize("named", [False, True])
def test_another_mlflows_database_is_refused_and_left_as_it_is(sweep, workdir, monkeypatch, named):
    with closing(sqlite3.connect("mlflow.db")) as db:
        db.executescript(
            "DROP TABLE logged_model_tags; UPDATE alembic_version SET version_num = '0584bdc529eb'"
        )
    before = Path("mlflow.db").read_bytes()
    if named:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workdir}/mlflow.db")
    for use in (lambda: sweep(*QUICK), lambda: aesweep.load("models:/any/1")):
        with pytest.raises(ConfigError, match="mlflow db upgrade"):
            use()
    assert Path("mlflow.db").read_bytes() == before


@pytest.mark.parametrize("uri", ["file:./runs", "gopher://127.0.0.1"])
def test_a_store_that_mlflow_cannot_use_is_refused_before_training(sweep, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(ConfigError, match="MLFLOW_TRACKING_URI"):
        sweep(*QUICK)
    assert not Path("outputs/quick/sweep.db").exists()


class RefusesNames(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(
            {"error_code": "INVALID_PARAMETER_VALUE", "message": "Names must be paths"}
        ).encode()
        self.send_response(400)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_refusal_is_not_called_an_outage(workdir, monkeypatch, capsys):
    with HTTPServer(("127.0.0.1", 0), RefusesNames) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        assert aesweep.sweep(QUICK).winner.state == "COMPLETE"
        server.shutdown()
    said = capsys.readouterr().out
    assert said.count("Names must be paths") == 1 and "catch up" not in said and "behind" not in said


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [("ENDPOINT_NOT_FOUND", "FINISHED", "predates MLflow 3"), ("PERMISSION_DENIED", "KILLED", "refuses")],
)
def test_a_server_that_takes_no_model_leaves_no_run_open(runs, monkeypatch, capsys, code, status, said):
    def refuse(*_, **__):
        raise RestException({"error_code": code, "message": "no"})

    monkeypatch.setattr(MlflowClient, "search_logged_models", refuse)
    aesweep.sweep(QUICK)
    assert [runs("quick")[number].info.status for number in (0, -1)] == ["FINISHED", status]
    assert said in capsys.readouterr().out
