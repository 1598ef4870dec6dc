"""One sweep's report, built in steps so that its jobs can overlap with other work."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

import yaml

from aesweep.analysis.importance import importance
from aesweep.analysis.verdict import WINNER_FILE, Verdict, commands
from aesweep.inference.packaging import Packaging
from aesweep.jobs import Job, JobContext
from aesweep.launchers.process import attempt
from aesweep.metrics import bare
from aesweep.report import html
from aesweep.report.finalist_charts import FinalistCharts, Sheet
from aesweep.report.inspections import Inspections, Submit, generated
from aesweep.report.search_charts import SearchCharts
from aesweep.report.tables import finalists_table, trials_table
from aesweep.store.bundle import Bundle
from aesweep.store.figures import tally
from aesweep.store.results import Results
from aesweep.tasks.section import section_of

PAPER = "paper"
"""The folder of figures and tables, beside the page."""
_SHEETS = ("interpolations", "prior", "grid", "features")


def here(job: Job[Any]) -> Future[Any]:
    """Run a job in this process."""
    future: Future[Any] = Future()
    result, error = attempt(job, JobContext())
    if error:
        future.set_exception(error)
    else:
        future.set_result(result)
    return future


class Report:
    def __init__(self, results: Results, submit: Submit = here) -> None:
        """Starts every job that does not need the winner's bundle."""
        self.results, self.folder, self._submit = results, results.folder, submit
        self._data = results.data.description
        self._inspections, self._figures = Inspections(results, submit), html.Figures(submit)
        self._figures.start(SearchCharts(results).all())
        self._finalists = FinalistCharts(
            results, self._inspections.wait(), self._data.classes, self._data.columns
        )
        self._figures.start(self._finalists.all())

    def write(self) -> Path:
        """Write the page, the winner's config and the files for papers."""
        results = self.results
        bundle = Packaging(results).stored() if results.finished else None
        if section := section_of(results, bundle):
            self._figures.start({section.name: section.chart})
        tables = {"trials": trials_table(results)}
        if results.winner:
            tables["finalists"] = finalists_table(results)
            config = self.folder.ledger.config(results.winner.number)
            html.write(
                self.folder.path / WINNER_FILE, yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            )
        keys = [key for key in (tables["finalists"].header if results.winner else ()) if "/" in key]
        values = {
            "sweep": results.sweep,
            "data": self._data,
            "tally": tally(results),
            "verdict": Verdict.of(results),
            "commands": commands(results) if results.winner else {},
            "meanings": {
                bare(key): meaning for key in keys if (meaning := results.goal.describe(key).meaning)
            },
            "task": section,
            "tables": tables,
            "unlisted": len(results.trials) - len(tables["trials"].rows),
            "importance": importance(results),
            "sheets": self._sheets(bundle),
            "problem": self._inspections.problem,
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
