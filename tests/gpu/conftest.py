import pytest
import torch
from small_cohorts import make_images

from aesweep.trainables.cohort import graphs


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return make_images(tmp_path_factory.mktemp("images"))


@pytest.fixture(autouse=True)
def ordinary_floats():
    """A job that runs in this process sets it up as a worker."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture
def notices(caplog):
    graphs._notice.cache_clear()
    return lambda: [record.message for record in caplog.records if record.name == "aesweep"]
