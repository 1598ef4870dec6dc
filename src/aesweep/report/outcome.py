"""A sweep's last words in the terminal."""

import shlex

from aesweep.analysis.sizes import Row, by_size
from aesweep.analysis.verdict import Verdict, against_pca, commands, doubts, model_trials
from aesweep.inference.packaging import Packaging
from aesweep.metrics import CODE_SIZE
from aesweep.report.terminal import print_failures, print_standing, print_table
from aesweep.store.figures import cell, tally
from aesweep.store.results import Results
from aesweep.store.storage import OUTPUTS
from aesweep.tasks.section import section_of

MOST_SIZES = 16


def print_outcome(results: Results) -> None:
    name, sizes = results.sweep.name, by_size(results)
    print(f"\n{name}: {tally(results)}.\n")
    if 1 < len(sizes) <= MOST_SIZES:
        _print_sizes(results, sizes)
    else:
        _print_winner(results)
    if section := section_of(results, Packaging(results).stored()):
        print(*section.sentences)
    elif sentence := against_pca(results):
        print(sentence)
    for warning in doubts(results):
        print(warning)
    print(f"\nReport:  {results.folder.report}")
    print(f"Results: {OUTPUTS / name / results.folder.table.name}")
    print(f"Next:    aesweep ui {shlex.quote(name)}\n         {next(iter(commands(results).values()))}")


def _print_winner(results: Results) -> None:
    print_standing(results)
    print()
    if len(model_trials(results)) > 1:
        print(f"{Verdict.of(results).headline}.")
    elif len(results.trials) > 1:
        who = "No trial" if results.undecided else f"Trial {results.finalists[0].number}"
        print(f"{who} wins. {results.certainty()}".strip())


def _print_sizes(results: Results, sizes: list[Row]) -> None:
    winner, header = results.finalists[0], list(sizes[0])
    print_table(header, ([cell(row.get(key), 4) for key in header] for row in sizes))
    print_failures(results)
    print(
        f"\nRecommended code size: {winner.scores[CODE_SIZE]:.0f} (trial {winner.number}, val/mse "
        f"{winner.confirmed_scores['val/mse']:.4g}). For another, use {results.sweep.name}/TRIAL as the "
        "model."
    )
