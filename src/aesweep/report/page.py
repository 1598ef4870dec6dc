"""One sweep's report, built in steps so that its jobs can overlap with other work."""

import json
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import yaml

from aesweep.inference.bundle import Bundle
from aesweep.inference.packaging import stored
from aesweep.launchers.process import attempt
from aesweep.metrics import bare
from aesweep.report import html
from aesweep.report.finalist_charts import FinalistCharts, Sheet
from aesweep.report.importance import importance
from aesweep.report.looks import Looks, Submit, generated
from aesweep.report.search_charts import SearchCharts
from aesweep.report.tables import finalists_table, tally, trials_table
from aesweep.report.tasks import task_of
from aesweep.report.verdict import MEANINGS, WINNER_FILE, Verdict, commands
from aesweep.store.results import Results
from aesweep.training.jobs import Job, Place

PAPER = "paper"
"""The folder of figures and tables, beside the page."""
_SHEETS = ("interpolations", "prior", "grid", "features")


def here(job: Job[Any]) -> Future[Any]:
    """Run a job in this process."""
    future: Future[Any] = Future()
    result, error = attempt(job, Place())
    if error:
        future.set_exception(error)
    else:
        future.set_result(result)
    return future


class Report:
    def __init__(self, results: Results, submit: Submit = here) -> None:
        """Starts every job that does not need the winner's bundle."""
        self.results, self.folder, self._submit = results, results.folder, submit
        self._data = json.loads(self.folder.data_card.read_bytes())
        self._looks, self._figures = Looks(results, submit), html.Figures(submit)
        self._figures.start(SearchCharts(results).all())
        self._finalists = FinalistCharts(
            results, self._looks.wait(), self._data["classes"], self._data["columns"]
        )
        self._figures.start(self._finalists.all())

    def write(self) -> Path:
        """Write the page, the winner's config and the files for papers."""
        results = self.results
        bundle = stored(results) if results.finished else None
        task = task_of(results, bundle)
        self._figures.start({task.name: task.chart})
        tables = {"trials": trials_table(results)}
        if results.winner:
            tables["finalists"] = finalists_table(results)
            config = self.folder.ledger.config(results.winner.number)
            html.write(
                self.folder.path / WINNER_FILE, yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            )
        keys = map(bare, tables["finalists"].header if results.winner else ())
        values = {
            "sweep": results.sweep,
            "data": self._data,
            "tally": tally(results),
            "verdict": Verdict.of(results),
            "commands": commands(results, task.command(results)) if results.winner else {},
            "meanings": {key: MEANINGS[key] for key in keys if key in MEANINGS},
            "task": task,
            "tables": tables,
            "unlisted": len(results.trials) - len(tables["trials"].rows),
            "importance": importance(results),
            "sheets": self._sheets(bundle),
            "problem": self._looks.problem,
        }
        drawn = self._figures.wait()
        html.write(self.folder.report, html.render("report.html", drawn, **values))
        files: dict[str, str | bytes] = {
            f"{name}.{kind}": content
            for name, (_, drawing) in drawn.items()
            for kind, content in drawing.files.items()
        }
        for name, table in tables.items():
            files |= {f"{name}.md": table.markdown(), f"{name}.tex": table.latex()}
        for name, content in files.items():
            html.write(self.folder.path / PAPER / name, content)
        return self.folder.report

    def _sheets(self, bundle: Bundle | None) -> dict[str, list[Sheet]]:
        sheets = {name: self._finalists.sheets(name) for name in _SHEETS}
        pictures = generated(self.results, bundle, self._submit) if bundle else None
        return sheets | {"mixture": [] if pictures is None else [Sheet.of("The winner", pictures)]}
