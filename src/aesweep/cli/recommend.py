"""`aesweep recommend` and `aesweep predict`, for models trained on ratings."""

import argparse
import sys
from typing import Any

from aesweep.cli.use import MODEL, ROWS


def add_commands(commands: Any) -> None:
    recommend = commands.add_parser("recommend", help="list the unseen items that a user would rate highest")
    predict = commands.add_parser("predict", help="rate each user and item pair of a file")
    for command in (recommend, predict):
        command.add_argument("model", metavar="MODEL", help=MODEL)
    recommend.add_argument("--user", required=True, metavar="ID", help="as it is written in the ratings")
    recommend.add_argument("-n", "--top", type=int, default=10, help="how many items (default: 10)")
    recommend.set_defaults(run=_recommend)
    predict.add_argument("input", metavar="INPUT", help="a table with a user and an item in each row")
    predict.add_argument("-o", "--output", required=True, help=ROWS)
    predict.set_defaults(run=_predict)


def _recommend(arguments: argparse.Namespace) -> None:
    import aesweep
    from aesweep.data.tables.writing import write_text

    table = aesweep.load(arguments.model).recommend(arguments.user, arguments.top)
    if not table.attrs["known_user"]:
        print(f"User '{arguments.user}' has no ratings, so these are the items most liked.", file=sys.stderr)
    elif table.empty:
        print(f"User '{arguments.user}' has rated every item.", file=sys.stderr)
    write_text([table.round(3)], sys.stdout.buffer)


def _predict(arguments: argparse.Namespace) -> None:
    import aesweep

    aesweep.load(arguments.model).predict(arguments.input, arguments.output)
    print(f"Wrote {arguments.output}")
