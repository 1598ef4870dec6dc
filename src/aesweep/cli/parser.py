"""Every command and its arguments."""

import argparse
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

from aesweep.config import locations
from aesweep.tasks.base import Verb
from aesweep.tasks.registry import commands_of_tasks, shipped

MODEL = "a sweep's name (its winner), NAME/TRIAL, an MLflow model URI or an exported folder"
EXAMPLES = """examples:
  aesweep train model=sparse data=fashion_mnist model.code_size=16
  aesweep train -m model=sparse,denoising model.code_size=2,8,32
  aesweep train -m name=mine model=sparse sweep.n_trials=64 \\
      'model.code_size=int(interval(2,64))' 'model.l1_weight=tag(log,interval(1e-6,1e-2))'
  aesweep train model=sparse --cfg job     # every key, with its value
"""
AUTO = """examples:
  aesweep auto beans.csv
  aesweep auto photos --for denoising sweep.timeout=600   # ten minutes in place of one
"""
RETRAIN = """examples:
  aesweep retrain beans name=longer trainer.max_epochs=100
  aesweep retrain beans name=june data.path=june.csv
  aesweep retrain beans name=final data.all_rows=true
"""


CONTINUE = """examples:
  aesweep continue mine                                       # finish it, or add half as many trials again
  aesweep continue mine 'model.code_size=int(interval(2,128))'
  aesweep continue mine trainer.max_epochs=60 sweep.n_trials=100
"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(f"aesweep {resolve_name('importlib.metadata.version')('aesweep')}")
        parser.exit()


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("aesweep", description="Find the right autoencoder for your data.")
    root.add_argument("--version", action=_Version, nargs=0, help="print aesweep's version")
    commands = root.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)

    def add(name: str, function: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        description, style = f"{summary[0].upper()}{summary[1:]}.", argparse.RawDescriptionHelpFormatter
        command = commands.add_parser(
            name, help=summary, description=description, epilog=epilog, formatter_class=style
        )
        command.set_defaults(function=f"aesweep.cli.{function}")
        return command

    def on_a_model(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        command = add(name, function, summary)
        command.add_argument("model", metavar="MODEL", help=MODEL)
        return command

    here = Path.cwd()
    lines = (f"\n  {group}: {', '.join(locations.options(here, group))}" for group in locations.groups(here))
    groups, files = f"config groups (GROUP=OPTION):{''.join(lines)}", ", ".join(locations.sweep_files(here))
    auto = add("auto", "train.auto", "choose and run a sweep that suits your data", AUTO)
    auto.add_argument("input", metavar="FILE", help="a table, a folder of images, or ratings")
    purposes = [task.name for task in shipped().values() if task.is_a_purpose]
    auto.add_argument("--for", dest="purpose", choices=purposes, help="default: codes, or for ratings those")
    _training(
        add("train", "train.train", "train one model, or with -m a sweep", f"{groups}\n\n{EXAMPLES}"),
        add("sweep", "train.train", "run a sweep file", f"sweep files: {files}\n\n{groups}"),
    )
    retrain = add("retrain", "train.retrain", "train a model's settings again, from its weights", RETRAIN)
    retrain.add_argument("model", metavar="MODEL", help=MODEL)
    going_on = add(
        "continue", "train.continue_", "go on with a sweep: more trials, another space, longer", CONTINUE
    )
    going_on.add_argument("name", metavar="NAME")
    for command in (auto, retrain, going_on):
        command.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
        command.set_defaults(file=None, cfg=None)
    status = add("status", "status.status", "list the sweeps here, or show one's progress")
    status.add_argument("name", nargs="?", metavar="NAME")
    delete = add("delete", "delete.delete", "remove a sweep's folder and runs, but not its registered models")
    delete.add_argument("name", metavar="NAME")
    delete.add_argument("-y", "--yes", action="store_true", help="do not ask, even on a terminal")
    report = add("report", "report.report", "rebuild a sweep's report, or compare several sweeps")
    report.add_argument("names", nargs="*", metavar="NAME", help="default: the latest sweep")
    ui = add("ui", "ui.ui", "browse the runs in MLflow, served to this machine only")
    ui.add_argument("name", nargs="?", metavar="NAME", help="the sweep to open (default: the latest)")
    ui.add_argument("-p", "--port", type=int, help="default: 5000, or a free one")
    for verb in commands_of_tasks().values():
        add_verb(on_a_model(verb.name, "use.shipped_verb", verb.summary), verb)
    calibrate = on_a_model(
        "calibrate", "use.calibrate", "set a detector's false-alarm rate, without training"
    )
    calibrate.add_argument(
        "input", nargs="?", metavar="INPUT", help="normal samples (default: the validation rows)"
    )
    calibrate.add_argument("--rate", type=float, required=True, help="the share to flag, such as 0.001")
    use = on_a_model("use", "use.own_verb", "run a verb of your own task")
    use.add_argument("verb", metavar="VERB")
    use.add_argument("rest", nargs=argparse.REMAINDER, metavar="...", help="its arguments, or --help")
    export = on_a_model("export", "use.export", "write a self-contained model")
    export.add_argument("-o", "--output", required=True, help="a new folder, or FILE.onnx")
    export.add_argument(
        "--with",
        dest="extras",
        action="append",
        default=[],
        metavar="EXTRA",
        help="add quantiser (to compress) or mixture (to sample)",
    )
    register = add("register", "use.register", "add a sweep's winner to MLflow's model registry")
    register.add_argument("sweep", metavar="NAME")
    register.add_argument("--as", dest="name", help="the registered model's name (default: the sweep's)")
    register.add_argument("--alias", help="such as champion")
    hint = 'For bash or zsh, add to its start-up file: eval "$(aesweep completion bash)"'
    completion = add("completion", "completion.script", "print the script that turns on tab completion", hint)
    completion.add_argument("shell", choices=["bash", "zsh", "fish", "powershell"])
    return root


def _training(train: argparse.ArgumentParser, sweep: argparse.ArgumentParser) -> None:
    train.add_argument("-m", "--multirun", action="store_true", help="search the keys given lists or ranges")
    train.set_defaults(file=None)
    train.set_defaults(app=None)
    sweep.add_argument("file", nargs="?", metavar="NAME_OR_FILE", help="a name in sweeps/, or a path")
    sweep.add_argument(
        "--app", metavar="SCRIPT", help="sweep your own @hydra.main script, with its overrides"
    )
    sweep.add_argument("--config-name", metavar="NAME", help="with --app, in place of the script's own")
    sweep.set_defaults(multirun=True)
    for command in (train, sweep):
        command.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
        command.add_argument("-c", "--cfg", choices=["job", "all"], help="print the config and exit")
        command.add_argument("-p", "--package", help="with --cfg, print only this part, such as model")
        command.add_argument(
            "--resolve", action="store_true", help="with --cfg, show what the environment gives"
        )
        command.add_argument(
            "--detach", action="store_true", help="with launcher=slurm, run the coordinator as a job too"
        )


def add_verb(command: argparse.ArgumentParser, verb: Verb) -> None:
    if verb.input:
        command.add_argument("input", metavar="INPUT", help=verb.input)
    if verb.output:
        command.add_argument("-o", "--output", required=True, help=verb.output)
    for option in verb.options:
        flags, default = (
            [*[f"-{option.letter}"] * bool(option.letter), f"--{option.name.replace('_', '-')}"],
            option.default,
        )
        if default is False:
            command.add_argument(*flags, action="store_true", help=option.help)
        elif default is None:
            command.add_argument(*flags, required=True, help=option.help)
        else:
            command.add_argument(
                *flags,
                type=type(default),
                default=default,
                help=option.help + f" (default: {default})" * (default != ""),
            )
