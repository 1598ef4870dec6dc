"""The program that submits jobs through submitit: an order as JSON in, the jobs' ids out."""

import json
import pkgutil
import sys
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

REQUEUES = 1_000_000


class Task(submitit.helpers.Checkpointable):
    """submitit requeues such a task at its time limit. It needs no state: the sweep's folder has it all."""

    def __call__(self, name: str, arguments: list[Any]) -> None:
        pkgutil.resolve_name(name)(*arguments)


def main() -> None:
    folder, name, arguments, count, options = json.load(sys.stdin)
    executor = submitit.SlurmExecutor(folder, max_num_timeout=REQUEUES)
    executor.update_parameters(**options, array_parallelism=count)
    try:
        jobs = executor.map_array(Task(), [name] * count, [arguments] * count)  # type: ignore[no-untyped-call]
    except FailedJobError:
        sys.exit(1)  # submitit has printed what sbatch said.
    except FailedSubmissionError as error:
        sys.exit(str(error))
    print(*(job.job_id for job in jobs))


if __name__ == "__main__":
    main()
