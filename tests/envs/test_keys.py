"""A provider's key and the server's token stay out of errors, logs and reports."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from leash import LeashError
from leash._util.programs import TAIL_BYTES
from leash.cli import app
from leash.envs.secrets import MAX_MESSAGE_CHARS, Secrets
from tests.envs.rig import needs_chromium
from tests.standins.openai import ChatServer

KEY, TOKEN = "plum-stoat-7700-plum-stoat", "kiwi-heron"
PADDING = MAX_MESSAGE_CHARS - len("The task's prepare command failed: plum-stoat")

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def leash(site, monkeypatch):
    """Runs a command on one task, and returns all that it printed, wrote and sent."""
    monkeypatch.setenv("ACME_CREDENTIAL", KEY)
    monkeypatch.setenv("LEASH_TOKEN", TOKEN)

    def run(line, **fields):
        Path("tasks.jsonl").write_text(json.dumps({"task": "Look.", "url": site.url, **fields}))
        with ChatServer("done") as server:
            strong = server.section(dialect="dom", api_key_env="ACME_CREDENTIAL")
            section = "".join(f'{name} = "{value}"\n' for name, value in strong.items())
            price = f'[prices."{server.model}"]\ninput = 0\noutput = 0\n'
            Path("leash.toml").write_text(f'[strong]\n{section}{price}[tasks]\nfile="tasks.jsonl"')
            shown = CliRunner().invoke(app, line, catch_exceptions=False).output
        files = [path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()]
        return shown + repr(files) + repr(server.requests)

    return run


@needs_chromium
@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ({"prepare": "echo $ACME_CREDENTIAL $LEASH_TOKEN; false"}, "[ACME_CREDENTIAL] [LEASH_"),
        ({"prepare": f"printf %0{PADDING}d$ACME_CREDENTIAL 0; false"}, "0[ACME_"),
        ({"prepare": f"printf $ACME_CREDENTIAL%0{TAIL_BYTES - 12}d 0; false"}, "[cut]"),
        ({"check_command": "$ACME_CREDENTIAL"}, "[ACME_CREDENTIAL]: not found"),
    ],
)
def test_a_key_in_a_commands_error_goes_nowhere(leash, fields, left):
    for line in ("eval --strategy strong", "doctor")[: 1 + ("prepare" in fields)]:
        written = leash(line, **fields)
        assert left in written and "stoat" not in written and TOKEN not in written


@needs_chromium
def test_a_key_on_a_page_reaches_neither_the_log_nor_a_model(leash, site):
    site.pages["/"] = f"Your key is {KEY}"
    written = leash("run --strategy strong")
    assert "Your key is [ACME_CREDENTIAL]" in written and "stoat" not in written


@pytest.mark.parametrize("line", ["run --strategy strong", "collect"])
def test_a_key_in_the_error_of_a_checks_module_is_not_shown(leash, line):
    Path("checks.py").write_text("import os; raise ValueError(os.environ['ACME_CREDENTIAL'])")
    with pytest.raises(LeashError, match=r"ValueError: \[ACME_CREDENTIAL\]$"):
        leash(line, check_python="checks.py:saved")


def test_a_task_that_holds_a_key_is_refused_before_it_is_logged(leash):
    with pytest.raises(LeashError, match="holds the value of a secret"):
        leash("run --strategy strong", prepare=f"echo {KEY}")


def test_a_key_cannot_be_typed_and_a_dummy_key_leaves_pages_alone(monkeypatch):
    monkeypatch.setenv("REAL", KEY)
    monkeypatch.setenv("DUMMY", "EMPTY")
    secrets = Secrets(keys=["REAL", "DUMMY", "UNSET"])
    assert secrets.reveal("{{REAL}} [REAL]") == "{{REAL}} [REAL]"
    assert secrets.scrub(f"The basket is empty. {KEY}") == "The basket is empty. [REAL]"
