"""What a task adds to the report, and to the command's last words."""

import re
from dataclasses import dataclass, field

from aesweep.charts import Chart
from aesweep.store.bundle import Bundle
from aesweep.store.results import Results
from aesweep.tasks.choice import function_named, task_of
from aesweep.typesetting import Table


@dataclass(frozen=True)
class Section:
    title: str
    sentences: list[str] = field(default_factory=list)
    chart: Chart | None = None
    table: Table | None = None

    @property
    def name(self) -> str:
        """Of its place in the page, and of its chart's files."""
        return re.sub(r"\W+", "-", self.title.lower())


def section_of(results: Results, bundle: Bundle | None) -> Section | None:
    """There is none before a sweep's end."""
    task = task_of(results)
    if task.section and (bundle or (task.delivers and results.finished)):
        return function_named(task.section, bundle.code if bundle else {})(results, bundle)  # type: ignore[no-any-return]
    return None
