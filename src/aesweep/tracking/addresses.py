"""The URLs of a team's stores: checking them, and keeping their credentials out of every message."""

import os
import re
from urllib.parse import quote, quote_plus, unquote

from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError

from aesweep.errors import ConfigError

_SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN", "PGPASSWORD")
_USER_AND_PASSWORD = re.compile(r"://([^:@]*)(?::(.*))?@", re.DOTALL)
_IN_QUERY = re.compile(r"[?&]\w*(?:password|passwd|pwd|token|secret|key)=([^&]+)", re.IGNORECASE)


def check_address(url: str, key: str) -> None:
    """Refuse a database URL that can never work. A server that is only down is caught up with later."""
    try:
        address = make_url(url)
        address.get_dialect().import_dbapi()
    except ArgumentError, ValueError:
        raise ConfigError(
            f"{key} is not a database URL, such as postgresql://USER:PASSWORD@HOST/DB."
        ) from None
    except ImportError as error:
        package = "'aesweep[postgres]'" if error.name == "psycopg" else "that driver"
        raise ConfigError(f"{key} needs the module {error.name}. Install {package} with pip.") from None
    if "@" in (address.host or ""):
        raise ConfigError(f"{key} has an @ in its password. Write that as %40.")


def without_credentials(text: str, url: str) -> str:
    """`text` without the secrets of `url` and of the environment, however a library has quoted them."""
    secrets = [*_IN_QUERY.findall(url), *(os.environ.get(name, "") for name in _SECRET_VARIABLES)]
    if match := _USER_AND_PASSWORD.search(url):
        secret = match[1] if match[2] is None else match[2]  # A name alone may be a token.
        # A parser that trips on an unescaped character quotes the pieces around it as a host or a port.
        secrets += [secret, *(piece for piece in re.split(r"[@/?#:]", secret) if len(piece) > 2)]
    forms = {
        form
        for secret in filter(None, secrets)
        for form in (secret, unquote(secret), quote(unquote(secret), safe=""), quote_plus(unquote(secret)))
    }
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***")
    return re.sub(r"://[^/\s]*@", "://***@", text)
