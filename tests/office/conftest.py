import subprocess
import sys

import pytest

from tests.manual.pages import ROOT


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """The folder of a suite that is being served, started as a user starts it."""
    folder = tmp_path_factory.mktemp("office")
    command = [sys.executable, "-m", "benchmarks.office", "serve", "--out", folder, "--port", "0"]
    options = ["--rounds", "3", "--surprises", "--redesign", "--unseal"]
    with subprocess.Popen([*command, *options], cwd=ROOT, stdout=subprocess.PIPE) as server:
        try:
            assert b"scripted" in server.stdout.readline()
            assert b"Serving" in server.stdout.readline()
            yield folder
        finally:
            server.terminate()
