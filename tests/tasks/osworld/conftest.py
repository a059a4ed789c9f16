import pytest

from tests.tasks.osworld.machine import PACKAGES


@pytest.fixture(scope="session")
def osworld():
    if not PACKAGES.is_dir():
        pytest.skip("OSWorld's package is not installed: `make .venv/osworld` does that")
