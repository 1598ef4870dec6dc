"""One sweep's report, built in steps so that its jobs can overlap with other work."""

import base64
from collections import defaultdict
from concurrent.futures import Future
from pathlib import Path
from typing import Any, cast

import yaml

from aesweep.analysis.importance import importance
from aesweep.analysis.rerun import rerun_config
from aesweep.analysis.verdict import Verdict, commands, model_trials
from aesweep.charts import Chart, Draw
from aesweep.inference.packaging import Packaging
from aesweep.jobs import Job, JobContext
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.launchers.process import attempt
from aesweep.metrics import bare
from aesweep.report import html
from aesweep.report.finalist_charts import FinalistCharts, Sheet
from aesweep.report.inspections import Inspections, Submit, generated
from aesweep.report.search_charts import SearchCharts
from aesweep.report.tables import finalists_table, trials_table
from aesweep.store.bundle import Bundle
from aesweep.store.figures import tally
from aesweep.store.ledger import EXPERIMENT
from aesweep.store.records import Trial
from aesweep.store.results import Results
from aesweep.tasks.choice import task_of
from aesweep.tasks.section import section_of
from aesweep.typesetting import Table

PICTURE_BYTES, MOST_CAUSES = 1_200_000, 20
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


def _details(results: Results, table: Table) -> dict[str, Any]:
    """For a chosen row: its run and its picture. The pictures of later rows stay in their files."""
    ids, pictures, room = results.folder.ledger.run_ids(), {}, PICTURE_BYTES
    for number in (int(row[0]) for row in table.rows):
        if (path := results.folder.picture(number)).exists():
            room -= path.stat().st_size
            inline = room > 0 and f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
            pictures[number] = inline or path.relative_to(results.folder.path).as_posix()
    return {
        "experiment": ids.get(EXPERIMENT),
        "runs": {n: ids[n] for n in ids if n >= 0},
        "pictures": pictures,
    }


def _causes(results: Results) -> list[list[Trial]]:
    alike = defaultdict(list)
    for trial in results.ranked:
        if trial.state == "FAIL":
            alike[trial.short_cause].append(trial)
    return sorted(alike.values(), key=len, reverse=True)[:MOST_CAUSES]


def _write_page(results: Results, charts: dict[str, Chart | None], **values: object) -> dict[str, Table]:
    """Returns its tables."""
    tables = {"trials": trials_table(results)} | (
        {"finalists": finalists_table(results)} if results.winner else {}
    )
    keys = tables["finalists"].header if results.winner and results.goal.needs_code else ()
    shared = {
        "sweep": results.sweep,
        "note": results.data.description.note if results.sweep.data else "",
        "tally": tally(results),
        "verdict": Verdict.of(results),
        "meanings": {bare(key): meaning for key in keys if (meaning := results.goal.describe(key).meaning)},
        "tables": tables,
        "unlisted": len(results.trials) - len(tables["trials"].rows),
        "importance": importance(results),
        "causes": _causes(results),
        "details": _details(results, tables["trials"]),
    }
    scripts = ("charts.js", "tables.js", "trials.js")
    html.write(results.folder.report, html.render("report.html", scripts, charts, **shared, **values))
    return tables


def write_live(results: Results) -> None:
    """What the ledger alone shows, in a page that reloads itself."""
    nothing: dict[str, object] = {"task": None, "commands": {}, "problem": "", "sheets": defaultdict(list)}
    _write_page(results, SearchCharts(results).all(), live=True, **nothing)


class Report:
    def __init__(self, results: Results, submit: Submit = here) -> None:
        """Starts every job that does not need the winner's bundle."""
        self.results, self.folder, self._submit = results, results.folder, submit
        self._charts, self._drawings = dict[str, Chart | None](), dict[str, Future[dict[str, bytes]]]()
        inspections = Inspections(results, submit) if task_of(results).shows_samples else None
        self._draw(SearchCharts(results).all())
        data = results.data.description if inspections else None
        found = inspections.wait() if inspections else []
        self._finalists = FinalistCharts(
            results, found, data.classes if data else (), data.columns if data else ()
        )
        self._problem = inspections.problem if inspections else ""
        self._draw(self._finalists.all())

    def _draw(self, charts: dict[str, Chart | None]) -> None:
        self._charts |= charts
        self._drawings |= {name: self._submit(Draw(Path(), c)) for name, c in charts.items() if c and c.paper}

    def write(self) -> Path:
        """Write the page, the winner's config and the files for papers."""
        results, files = self.results, dict[str, str | bytes]()
        bundle = Packaging(results).stored() if results.finished else None
        if section := section_of(results, bundle):
            self._draw({section.name: section.chart})
        if results.winner:
            config = rerun_config([self.folder.ledger.config(n) for n in model_trials(results)], results.goal)
            html.write(self.folder.winner_file, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        values = {"commands": commands(results) if results.winner else {}, "sheets": self._sheets(bundle)}
        tables = _write_page(results, self._charts, live=False, task=section, problem=self._problem, **values)
        for name, table in tables.items():
            files |= {f"{name}.md": table.markdown(), f"{name}.tex": table.latex()}
        for name, future in self._drawings.items():
            try:
                drawn = future.result()
            except WorkerLost, JobFailed:
                drawn = Draw(Path(), cast(Chart, self._charts[name])).run(JobContext())
            files |= {f"{name}.{kind}": content for kind, content in drawn.items()}
        for name, content in files.items():
            html.write(self.folder.path / PAPER / name, content)
        return self.folder.report

    def _sheets(self, bundle: Bundle | None) -> dict[str, list[Sheet]]:
        sheets = {name: self._finalists.sheets(name) for name in _SHEETS}
        pictures = generated(self.results, bundle, self._submit) if bundle else None
        return sheets | {"mixture": [] if pictures is None else [Sheet.of("The winner", pictures)]}
