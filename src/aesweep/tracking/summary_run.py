"""The run that holds a finished sweep's verdict, winner, table and report."""

import json
import time
from collections.abc import Callable

from mlflow.exceptions import MlflowException

from aesweep.analysis.verdict import Verdict
from aesweep.data.kinds import kinds
from aesweep.inference.packaging import Packaging
from aesweep.metrics import is_metric
from aesweep.report.page import PAPER
from aesweep.spec import is_number
from aesweep.store.ledger import SUMMARY
from aesweep.store.results import Results
from aesweep.tracking.mlflow_runs import MlflowRuns
from aesweep.tracking.mlflow_values import as_metrics, as_tags, metric_key, searched_metric
from aesweep.tracking.ui import VIEW_TAG
from aesweep.tracking.winner_model import log_winner
from aesweep.typesetting import markdown_text


def _description(verdict: Verdict) -> str:
    paragraphs = [
        f"**{markdown_text(verdict.headline)}.** {markdown_text(' '.join(verdict.sentences))}",
        "\n".join(f"- {markdown_text(warning)}" for warning in verdict.warnings),
        "The full report is `report.html`, under Artifacts.",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _view(results: Results) -> str:
    """Left to itself, the runs' table shows no metric."""
    columns = ["tags.`rank`", "tags.`state`"]
    for key, dimension in results.sweep.dimensions.items():
        numeric = all(map(is_number, dimension.samples()))
        columns.append(f"metrics.`{searched_metric(key)}`" if numeric else f"params.`{key}`")
    columns += [f"metrics.`{metric_key(key)}`" for key in filter(is_metric, results.goal.keys)]
    return json.dumps({"selectedColumns": columns, "orderByKey": "tags.`rank`", "orderByAsc": True})


def publish(runs: MlflowRuns, results: Results, upload_ratings: bool, say: Callable[[str], None]) -> None:
    runs.tag_standings(results)
    runs.client.set_experiment_tag(runs.experiment, VIEW_TAG, _view(results))
    client, winner, stamp = runs.client, results.finalists[0], int(time.time() * 1000)
    run = runs.run_of(SUMMARY, "summary", time.time())
    runs.flush()
    if run.deleted:
        client.restore_run(run.id)
    baselines = {f"baseline/{k}": v for k, v in results.baselines(winner.scores).items()}
    scores = {
        f"winner/{k}": v for k, v in (winner.confirmed_scores | winner.test_scores).items() if is_metric(k)
    }
    tags = {f"winner.{key}": value for key, value in winner.point.items()}
    tags |= {
        "state": "SUMMARY",
        "winner.trial": winner.number,
        "winner.run_id": runs.copies[winner.number].id,
    }
    tags["mlflow.note.content"] = _description(Verdict.of(results))
    client.log_batch(run.id, as_metrics(scores | baselines, stamp, len(results.trials)), tags=as_tags(tags))
    runs.log_config(run.run, results.folder.ledger.config(winner.number))
    runs.log_ending(run.run, winner)
    client.log_artifact(run.id, str(results.folder.table))
    for path in results.folder.path.glob("winner.ckpt"):
        client.log_artifact(runs.copies[winner.number].id, str(path))
    if (bundle := Packaging(results).stored()) is None:
        return
    kind = kinds()[results.data.description.kind]
    if kind.holds_raw_data and results.folder.storage.tracking_uri and not upload_ratings:
        say(
            f"The winner holds your users' {kind.name}, so only aesweep register sends it to the tracking "
            "server."
        )
        return
    try:
        log_winner(client, run.id, results, bundle)
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        say("The tracking server predates MLflow 3, so it has the runs but not the winner's model.")


def publish_report(runs: MlflowRuns, results: Results) -> None:
    """After `publish`, once the report is written."""
    run = runs.run_of(SUMMARY, "summary", time.time())
    runs.client.log_artifact(run.id, str(results.folder.report))
    runs.client.log_artifacts(run.id, str(results.folder.path / PAPER), PAPER)
    runs.set_status(run, "FINISHED", int(time.time() * 1000))
