from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aesweep.errors import ConfigError
from aesweep.tracking.addresses import without_credentials


@given(st.text("XYZ789", min_size=4, max_size=8), st.text("@/:?#% '\n", max_size=2), st.booleans())
def test_a_password_is_hidden_however_it_is_quoted(word, awkward, escaped):
    password = f"{word}{awkward}{word[::-1]}"
    url = f"postgresql://team:{quote(password, safe='') if escaped else password}@db.example/runs"
    said = without_credentials(f"Cannot reach {url} with {password} ({quote(password, safe='')})", url)
    assert word not in said and word[::-1] not in said and "db.example" in said


def test_secrets_in_a_query_or_the_environment_are_hidden(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken")
    url = "postgresql://db.example/runs?password=s3cret&sslmode=require"
    assert without_credentials(f"{url} t0ken", url) == f"{url.replace('s3cret', '***')} ***"


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("team:s3cret@127.0.0.1/runs", "not a database URL"),
        ("postgres://team:s3cret@127.0.0.1/runs", "not a database URL"),
        ("postgresql+pg8000://team:s3cret@127.0.0.1/runs", "needs the module pg8000"),
        ("postgresql://team:my@s3cret@127.0.0.1/runs", "%40"),
    ],
)
def test_a_storage_that_can_never_work_is_refused_unquoted(sweep, url, message):
    with pytest.raises(ConfigError, match=message) as refused:
        sweep(f"sweep.storage={url}")
    assert "s3cret" not in str(refused.value)
