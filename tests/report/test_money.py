"""What the commands say about money, in every place that shows it."""

import json
import shutil
import threading
from pathlib import Path
from urllib.request import urlopen

import pytest
from typer.testing import CliRunner

from leash import events, report
from leash.cli import app
from leash.ledger import Price
from leash.prompt import Usage
from leash.report import Findings
from leash.report.viewer.server import Viewer
from leash.runs import Run
from tests.report.made_up import logs, save
from tests.report.test_files import embedded_data
from tests.world import CONFIG, World

PAID = CONFIG.replace('"local"\nmodel = "strong"', '"openai"\nmodel = "scripted-expert"')
PRICE = '[prices."{}"]\ninput = {}\noutput = 0\n'


def leash(world, line):
    result = world.invoke(line)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout) if "--json" in line else result.stdout


@pytest.fixture
def world(tmp_path, monkeypatch):
    """A slow weak model with no price, and a quick strong one at a cent a request."""
    monkeypatch.chdir(tmp_path)
    Path("leash.toml").write_text(PAID + PRICE.format("scripted-expert", 1000))
    world = World()
    world.weak.usage = world.weak.usage.model_copy(update={"compute_s": 1.75})
    world.strong.usage = Usage(provider="openai", model="scripted-expert", input_tokens=10)
    world.strong.ceiling = lambda prompt: world.strong.usage
    leash(world, "collect --strong 1")
    leash(world, "fit --budget 0.4")
    return world


def test_eval_says_first_what_leash_saves_with_an_unpriced_weak_model_counted_as_free(world):
    printed, result = leash(world, "eval"), leash(world, "eval --json")
    ours, strong = (result["strategies"][name]["cost_usd"] for name in ("leash", "strong"))
    assert result["strategies"]["weak"]["cost_usd"] == 0 < ours < 0.7 * strong
    headline = result["verdict"]["headline"]
    assert headline.startswith(f"leash saves money: it costs {1 - ours / strong:.0%} less")
    assert printed.startswith(headline) and leash(world, "report runs/eval").startswith(headline)
    assert json.dumps(result).startswith('{"verdict": {"headline": ')
    html = Path("runs/eval/report.html").read_text()
    assert f"<h1>{headline}</h1>" in html
    assert result["counted_as_free"] == ["weak"]
    for text in (printed, html):
        assert "Counted as $0, being self-hosted with no price under [prices]: weak." in text

    assert result["models"] == {"weak": "weak", "strong": "scripted-expert"}
    files = (Path("runs/eval", name).read_text() for name in ("report.md", "report/frontier.svg"))
    for text in (printed, html, leash(world, "report runs/eval"), *files):
        assert "Weak model: weak. Strong model: scripted-expert." in text


def test_the_summary_has_the_same_interval_as_the_report(world):
    summary = leash(world, "eval --json")["strategies"]["leash"]
    success = Findings.of(Run(Path("runs/eval"))).results.strategies["leash"].success
    assert [summary["success"], *summary["success_interval"]] == [success.value, *success.bounds]


def test_a_task_that_stayed_with_the_free_weak_model_costs_nothing(world):
    results = leash(world, "run --json")["results"]
    assert {(r["escalated"], r["cost_usd"] > 0) for r in results} == {(True, True), (False, False)}


def test_a_price_added_after_the_run_takes_effect(world):
    leash(world, "eval")
    with Path("leash.toml").open("a") as config:
        config.write(PRICE.format("weak", 5000))
    reported, again = leash(world, "report runs/eval --json"), leash(world, "eval --json")
    for result in (reported, again):
        assert result["verdict"]["headline"].startswith("leash saves no money")
        assert result["counted_as_free"] == []
    assert again["strategies"]["weak"]["cost_usd"] == pytest.approx(0.15)


def test_a_run_of_an_earlier_release_is_priced_in_the_report_and_the_viewer(tmp_path):
    run = Run(shutil.copytree(Path(__file__).parents[1] / "formats/1/run", tmp_path / "run"))
    weak = run.record("weak", "t0")
    assert weak.cost_usd is None
    manager_usd = 0.2
    assert Findings.of(run).results.weak.mean_cost.value == manager_usd
    steps = [
        step
        for one in embedded_data(report.write(run))["replays"].values()
        for step in one["steps"]
    ]
    assert steps and all(step["spent"].startswith("$") for step in steps)

    prices = {run.config["weak"]["model"]: Price(input=1e6, output=0)}
    dollars = manager_usd + sum(b.usage.input_tokens for b in weak.bills if b.role == "weak")
    assert Findings.of(run, prices).results.weak.mean_cost.value == pytest.approx(dollars)
    with Viewer(run, prices=prices) as viewer:
        threading.Thread(target=viewer.handle_request).start()
        with urlopen(viewer.url.replace("#episodes", "episode?strategy=weak&task=t0")) as answer:
            assert json.load(answer)["steps"][-1]["spent"].startswith(f"${dollars:.2f}")


def stored(folder, config, **providers):
    """Twenty tasks with no price logged, on which leash takes half of the strong agent's time."""

    def billed(event):
        if not isinstance(event, events.Billed):
            return event
        usage = Usage(provider=providers[event.role], model=event.role, input_tokens=10)
        return event.model_copy(update={"usage": usage})

    strategies = logs("strong", [1] * 20, cost=2), logs("leash", [1] * 20, cost=1)
    save(folder, *([list(map(billed, log)) for log in episodes] for episodes in strategies))
    sections = {side: {"model": side} | config.pop(side, {}) for side in ("weak", "strong")}
    header = {"format": 1, "config": sections | config}
    (folder / "run.json").write_text(json.dumps(header))
    return Findings.of(Run(folder))


PROXY = {"provider": "openai-compatible"}


@pytest.mark.parametrize("weak", ["local", "vllm"])
def test_a_paid_model_of_unknown_price_is_neither_free_nor_judged_by_its_latency(tmp_path, weak):
    findings = stored(tmp_path, {"strong": PROXY}, weak=weak, strong="openai-compatible")
    assert findings.results.strong.mean_cost is None and findings.verdict.saving is None
    assert "unknown until you give a price for strong" in findings.verdict.headline


def test_two_models_in_this_process_are_compared_by_model_time(tmp_path):
    findings = stored(tmp_path, {}, weak="local", strong="local")
    assert findings.verdict.headline.startswith("leash saves model time (no money was charged)")
    assert findings.verdict.saving.value == 0.5 and "$0" not in str(findings.verdict)


@pytest.mark.parametrize("logged_as", ["vllm", "local"])
def test_a_weak_servers_latency_is_not_set_against_compute_time(tmp_path, logged_as):
    findings = stored(tmp_path, {"weak": {"backend": "vllm"}}, weak=logged_as, strong="local")
    assert (findings.verdict.finding, findings.verdict.saving) == ("cannot_tell", None)


def test_a_free_strong_server_leaves_no_money_to_save(tmp_path):
    config = {"strong": PROXY, "prices": {"strong": {"input": 0, "output": 0}}}
    verdict = stored(tmp_path, config, weak="local", strong="openai-compatible").verdict
    assert verdict.headline == "leash saves no money: the strong agent alone costs nothing"
    assert verdict.finding == "does_not_pay"


def test_a_named_config_must_exist(tmp_path):
    run = save(tmp_path, logs("weak", [1]))
    result = CliRunner().invoke(app, ["report", str(run.path), "-c", str(tmp_path / "no.toml")])
    assert "There is no config file" in str(result.exception)


def test_each_task_of_a_resumed_run_is_priced_as_the_summary_is(world):
    leash(world, "run --strategy weak --out daily")
    with Path("leash.toml").open("a") as config:
        config.write(PRICE.format("weak", 5000))
    results = leash(world, "run --strategy weak --out daily --json")["results"]
    assert [result["cost_usd"] for result in results] == pytest.approx([0.15] * 18)
