import json

import pytest
from typer.testing import CliRunner

from leash.cli import app
from tests.workflows.world import CONFIG, PAID, PaidAgent, World


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "leash.toml").write_text(CONFIG)
    return World(monkeypatch)


@pytest.fixture
def paid(world, tmp_path):
    (tmp_path / "leash.toml").write_text(PAID)
    world.strong = PaidAgent()
    return world


@pytest.fixture
def attempt():
    """Runs a command that may end with errors, and returns its JSON with its `notes`."""

    def invoke(line):
        result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
        return json.loads(result.stdout or "{}") | {"notes": result.stderr}

    return invoke


@pytest.fixture
def cli():
    """Runs a command and returns its JSON. A LeashError comes through as it is."""

    def invoke(line):
        result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return invoke


@pytest.fixture
def fitted(world, cli):
    cli("collect")
    cli("fit")
    return world
