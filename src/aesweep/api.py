"""The Python interface, on which the command line is built."""

from aesweep.config.plan import Plan
from aesweep.config.request import Request
from aesweep.store.results import Results


def run(request: Request, quiet: bool = False) -> Results:
    plan = Plan(request)
    plan.launcher.warm_up()
    from aesweep.search import run as search  # MLflow takes seconds to import, which the workers now share.

    return search.run(plan, quiet)
