"""Task files, as people write them."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leash.errors import LeashError
from leash.tasks import loading
from leash.tasks.settings import TaskSettings


def read(tmp_path, name, content, **settings):
    (path := tmp_path / name).write_bytes(content.encode())
    return loading.load_tasks(TaskSettings(file=path, **settings))


CSV = """id,instruction,url,family,sites,check_text
a,"Buy ""2"" figs, please",https://shop.example,buy,pay.example sso.example,Thanks
7,Sign out,https://shop.example/me,,,
"""
SAME = {
    "saved.CSV": "\ufeffMy tasks\r\n\r\nTask ID;Prompt;Start URL;Family;Sites;Check text;Notes\r\n"
    'a;"Buy ""2"" figs, please";shop.example;buy;pay.example, sso.example; Thanks ;slow\r\n'
    ";;;;;;\r\n7;Sign out;https://shop.example/me\r\n",
    "tasks.jsonl": '{"id": "a", "instruction": "Buy \\"2\\" figs, please", "url": "shop.example", '
    '"family": "buy", "sites": ["pay.example", "sso.example"], "check": {"text": "Thanks"}}\n\n'
    '{"id": 7, "instruction": "Sign out", "url": "https://shop.example/me", "family": null}',
    "tasks.toml": """url = "https://shop.example"
        [[task]]
        id = "a"
        instruction = 'Buy "2" figs, please'
        family = "buy"
        sites = ["pay.example", "sso.example"]
        check.text = "Thanks"
        [[task]]
        id = 7
        instruction = "Sign out"
        url = "https://shop.example/me"
        """,
}


@pytest.mark.parametrize("name", SAME)
def test_every_format_gives_the_same_tasks(tmp_path, name):
    first, second = tasks = read(tmp_path, "clean.csv", CSV)
    assert (first.instruction, second.id) == ('Buy "2" figs, please', "7")
    assert first.setup == {
        "url": "https://shop.example",
        "sites": ["pay.example", "sso.example"],
        "check_text": "Thanks",
    }
    assert read(tmp_path, name, SAME[name]) == tasks


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.toml", '[[task]]\ninstruction = "Ask."\nurl = "a.example"\ncheck_answer = 5.50'),
        ("t.jsonl", '{"task": "Ask.", "url": "a.example", "check_answer": 5.50, "check_url": NaN}'),
        ("t.csv", "task,url,check_answer,check_text\nAsk.,a.example,5.50,\u200b"),
    ],
)
def test_a_number_stays_as_written_and_a_blank_is_no_check(tmp_path, name, content):
    [task] = read(tmp_path, name, content)
    assert task.setup == {"url": "https://a.example", "check_answer": "5.50"}


def test_families_pick_among_a_files_tasks(tmp_path):
    assert [task.id for task in read(tmp_path, "t.csv", CSV, families=("buy",))] == ["a"]
    with pytest.raises(LeashError, match="Did you mean 'buy'"):
        read(tmp_path, "t.csv", CSV, families=("bui",))


def test_an_accent_is_one_family_however_it_is_encoded(tmp_path):
    rows = "task,url,family\na,a.example,caf\u00e9\nb,a.example,cafe\u0301"
    assert len(read(tmp_path, "t.csv", rows, families=("caf\u00e9",))) == 2


def test_a_task_with_no_id_keeps_its_name_when_rows_are_added(tmp_path):
    [alone] = read(tmp_path, "t.csv", "instruction,url\nSign out,a.example")
    tasks = read(tmp_path, "t.csv", "instruction,url\nSign out,b.example\nSign out,a.example")
    assert tasks[1].id == alone.id != tasks[0].id


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"instruction": " "}, "instruction is empty"),
        ({"url": ""}, "either a url"),
        ({"command": "mousepad"}, "either a url"),
        ({"url": "javascript:alert(1)"}, "not an address"),
        ({"url": "the shop"}, "not an address"),
        ({"url": "https://ada:pw@shop.example"}, "password"),
        ({"sites": "*"}, "not an address"),
        ({"id": "first"}, "repeats line 1"),
        ({"chek_text": "Thanks"}, "Did you mean 'check_text'"),
        ({"check": "Thanks"}, "The checks are"),
        ({"check_text": ["a"]}, "must be text"),
        ({"check_selector": "a[href"}, "never closed"),
        ({"check_python": "checks.py:payed"}, "Did you mean 'paid'"),
        ({"check_python": "checks.py:lazy"}, "one argument"),
        ({"check_python": "absent.py:paid"}, "Cannot load"),
        ({"url": "", "command": "x", "check_text": "a"}, "for web pages"),
        ({"url": "", "command": "x", "check_command": "python checks.py"}, "LEASH_TASK_DIR"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    (tmp_path / "checks.py").write_text("def paid(outcome): ...\ndef lazy(): ...")
    good = {"id": "first", "instruction": "Buy.", "url": "shop.example"}
    content = f"{json.dumps(good)}\n\n{json.dumps(good | {'id': 'second'} | row)}"
    with pytest.raises(LeashError, match=rf"^Line 3 of .*t\.jsonl: .*{cause}"):
        read(tmp_path, "t.jsonl", content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'instruction,url\n"two\nlines",\nok,a.example\n,b.example', "Line 2.*\nLine 5"),
        ("t.toml", '[[task]]\ninstruction="a"\nurl="a.example"\n\n[[task]]\nurl="b"', "^Line 5"),
        ("t.toml", "[[task]]\ninstruction=", "not valid TOML"),
        ("t.toml", "```toml\n[[task]]", "Remove the lines with ```"),
        ("t.toml", '[[task]]\rinstruction=\xa0"a"', "line 2.*no-break space"),
        ("t.toml", 'instruction="a"', r"\[\[task\]\]"),
        ("t.jsonl", '\n{"instruction": ', "Line 2 .* not a JSON object"),
        pytest.param("t.jsonl", "[" * 100_000, "Line 1 .* not a JSON object", id="nested"),
        ("t.csv", "task,url,family\na,a.example,buy\nb,a.example,Buy.", "Line 3.*'buy' above"),
        ("t.csv", "instruction,url\n", "has no tasks"),
        ("t.xlsx", "", "Save them as"),
    ],
)
def test_a_bad_file_says_where_and_why(tmp_path, name, content, message):
    with pytest.raises(LeashError, match=message):
        read(tmp_path, name, content)


FIELDS = st.sampled_from(["id", "instruction", "url", "sites", "check_selector", "check", "x"])
VALUES = st.none() | st.integers() | st.text() | st.text("a.:/[*@1") | st.lists(st.text())


@given(fields=st.dictionaries(FIELDS, VALUES))
def test_any_row_gives_a_task_that_can_be_logged_or_a_message(tmp_path_factory, fields):
    row = {"instruction": "Buy.", "url": "shop.example"} | fields
    try:
        [task] = read(tmp_path_factory.getbasetemp(), "any.jsonl", json.dumps(row))
    except LeashError as error:
        assert str(error).startswith("Line 1 of")
    else:
        assert task.model_validate_json(task.model_dump_json()) == task


def test_one_task_takes_an_address_as_typed_in_a_browser():
    assert loading.one_task("Look.", "example.com/a").setup == {"url": "https://example.com/a"}
    assert loading.one_task("Look.", "localhost:8000").setup == {"url": "http://localhost:8000"}
    with pytest.raises(LeashError, match="not an address"):
        loading.one_task("Look.", "ftp://example.com")


def test_reading_tasks_and_making_a_host_import_no_driver():
    script = """import sys; from leash import envs; from leash.tasks import loading
loading.one_task("Look.", "example.com"); envs.host(envs.EnvironmentSettings())
print({"playwright", "Xlib"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "instruction,Needs no change\nA,TRUE\nB,FALSE\nC,"),
        ("t.csv", "instruction;needs_no_change\nA;WAHR\nB;FALSCH\nC;0"),
        (
            "t.jsonl",
            '{"task": "A", "needs_no_change": true}\n{"task": "B", "needs_no_change": false}\n'
            '{"task": "C", "needs_no_change": null}',
        ),
        (
            "t.toml",
            "needs_no_change = true\n[[task]]\ntask = 'A'\n[[task]]\ntask = 'B'\n"
            "needs_no_change = false\n[[task]]\ntask = 'C'\nneeds_no_change = 'no'",
        ),
    ],
)
def test_a_task_is_declared_to_need_no_change_as_spreadsheets_spell_it(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    tasks = loading.load_tasks(TaskSettings(file=tmp_path / name, url="a.example"))
    plain = {"url": "https://a.example"}
    assert [task.setup for task in tasks] == [plain | {"needs_no_change": True}, plain, plain]


def test_a_declaration_that_is_neither_true_nor_false_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("instruction,url,needs_no_change\nA,a.example,maybe")
    with pytest.raises(LeashError, match=r"Line 2.*'maybe'\. Write true or false"):
        loading.load_tasks(TaskSettings(file=tmp_path / "t.csv"))
