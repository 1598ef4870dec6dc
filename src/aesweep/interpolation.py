"""Values taken from the environment, which may be secrets: stored as written, and resolved only for use."""

import json
from collections.abc import Mapping
from typing import Any

from aesweep.errors import ConfigError

FROM_ENVIRONMENT = "oc.env"


def revealed(config: Mapping[str, object], key: str) -> Any:
    """The config's value under `key`, with what it takes from the environment filled in."""
    if "${" not in json.dumps(config[key]) or FROM_ENVIRONMENT not in json.dumps(config):
        return config[key]
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        value = OmegaConf.create(dict(config))[key]
        return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
