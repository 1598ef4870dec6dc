"""Logging a sweep's winner to its summary run."""

from mlflow import MlflowClient

from aesweep.store.results import Results


def log_winner(client: MlflowClient, run_id: str, results: Results) -> None:
    winner = results.finalists[0]
    client.log_artifact(run_id, str(results.folder.checkpoint(winner, winner.members[0])), "winner")
