"""The manual says all that there is, and nothing that there is not."""

import re
import tomllib
from typing import get_args

import pytest
import typer

from leash._util.settings import Settings
from leash.cli import app
from leash.config import Config
from tests.manual.pages import PAGES, ROOT, follow, links, sections, text

REFERENCE = PAGES["configuration.md"]
PROJECT = tomllib.loads(text(ROOT / "pyproject.toml"))
COMMANDS = typer.main.get_command(app).commands


def section_of(field):
    kinds = (field.annotation, *get_args(field.annotation))
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, Settings)), None)


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve_and_no_placeholder_is_left(name):
    page = PAGES[name]
    assert [link for link in links(text(page)) if follow(page, link) is None] == []
    assert not re.search(r"@[A-Z_]+@", text(page))


@pytest.mark.parametrize("name", Config.model_fields)
def test_every_setting_is_where_the_reference_points(name):
    section = section_of(Config.model_fields[name])
    table = sections(REFERENCE)["leashtoml"].splitlines()
    label = f"`[{name}]`" if section else "top of the file"
    entry = next(line for line in table if line.startswith("|") and label in line)
    said = "\n".join(follow(REFERENCE, link) for link in links(entry))
    keys = section.model_fields if section else [name]
    assert [k for k in keys if not re.search(rf"`(\[?\w+\.)?{k}[`.\]]|^{k} =", said, re.M)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_listed(name):
    rows = sections(REFERENCE)["commands"].splitlines()
    [own] = [line for line in rows if re.match(rf"\| `leash {name}[ `]", line)]
    shared = "".join(line.split(" | ")[0] for line in rows if line.startswith("| `--"))
    options = {o for parameter in COMMANDS[name].params for o in parameter.opts if o[0] == "-"}
    assert set(re.findall(r"`(--[\w-]+)`", own)) <= options
    assert [option for option in options if f"`{option}`" not in own + shared] == []


def test_every_extra_is_listed():
    listed = re.findall(r"`([\w-]+)`", sections(REFERENCE)["extras"])
    assert PROJECT["project"]["optional-dependencies"].keys() <= set(listed)


def test_the_table_of_layers_is_the_contract():
    [layers] = [c["layers"] for c in PROJECT["tool"]["importlinter"]["contracts"] if "layers" in c]
    table = re.findall(r"^\| (`.*?) \|", sections(PAGES["architecture.md"])["layers"], re.M)
    assert [cell.replace("`", "").replace(",", " :") for cell in table] == layers
