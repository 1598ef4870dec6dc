"""The plan of a sweep of a user's own LightningModule, named by `model._target_`."""

from dataclasses import fields
from typing import Any

from aesweep import own_code
from aesweep.config.compose import Config
from aesweep.config.own_training import OwnTrainingPlan
from aesweep.config.request import Request
from aesweep.config.space import Point
from aesweep.config.typed import data_source, validate
from aesweep.data.source import Source
from aesweep.errors import ConfigError
from aesweep.parts import TARGET, flatten, nested_parts
from aesweep.spec import TrialSpec

SECTIONS = ("model", "data", "trainer", "seed")


class ModulePlan(OwnTrainingPlan):
    def _read(self, request: Request, objectives: tuple[str, ...]) -> None:
        for key in (*request.settings, *request.searched):
            if key.partition(".")[0] in ("optimizer", "evaluation", "task"):
                raise ConfigError(
                    f"{key} does not apply to your own module. Make it an argument under model."
                )
        self._settle_own(request.settings, request.searched, ("val/loss",))
        configs = [self.trial_config(point) for point in self.space.samples()]
        if str(self.config["data"][TARGET]).startswith("aesweep.data."):
            if len({repr(data_source(config)) for config in configs}) > 1:
                raise ConfigError("Trials scored on different data cannot be ranked together.")
            self.located_source = request.located(data_source(self.config))
        self.sample_specs = list(map(self.spec, configs))
        self._digests = own_code.digests(own_code.gather(str(part[TARGET]) for part in nested_parts(configs)))

    def trial_config(self, point: Point) -> Config:
        composed = self._compose(point)
        if TARGET not in composed["model"]:
            raise ConfigError("Your own modules and aesweep's models cannot share a sweep.")
        if not str((data := composed["data"])[TARGET]).startswith("aesweep.data."):
            stated = {key.removeprefix("data.") for key in (*self._settings, *point)}
            inherited = (
                {field.name for field in fields(Source)} - stated
                if f"data.{TARGET}" in self._settings
                else ()
            )
            composed["data"] = {
                k: v for k, v in data.items() if k not in inherited and (k, v) != ("batch_size", "auto")
            }
        return {key: composed[key] for key in SECTIONS} | {"sweep": self._sweep_section()}

    def spec(self, config: Config) -> TrialSpec:
        validate(int, config["seed"], "seed")
        epochs = validate(int, config["trainer"]["max_epochs"], "trainer.max_epochs")
        return self._spec("module", config, max(0, epochs), config["trainer"]["accelerator"])

    def settings_of(self, config: Config) -> dict[str, Any]:
        return {
            k: v for k, v in flatten(config).items() if k not in ("trainer.accelerator", "sweep.objectives")
        }

    def family(self, config: Config) -> str:
        named = config["model"].get("_args_", [None])[0] if "given" in config["model"][TARGET] else None
        return (
            str(named or config["model"][TARGET])
            .rpartition("/")[2]
            .removesuffix(".pickle")
            .rpartition(".")[2]
        )

    @property
    def subject(self) -> str:
        return self.family(self.config)
