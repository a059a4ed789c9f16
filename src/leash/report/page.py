"""Renders the HTML page, which is both the report and the viewer, and the SVG files."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from leash.report.chart import draw
from leash.report.findings import Findings
from leash.report.plot import Plot
from leash.report.tables import NOTHING, Quantity, models_line
from leash.report.viewer.bundle import bundle
from leash.report.viewer.steps import summary
from leash.strategies.registry import STRATEGIES

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("leash.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_TEMPLATES.globals.update(draw=draw, NOTHING=NOTHING, STRATEGIES=STRATEGIES)
_TEMPLATES.tests["quantity"] = lambda cell: isinstance(cell, Quantity)


def html(findings: Findings, *, served: bool = False) -> str:
    """Render the page.

    A `served` page fetches steps and screenshots from `leash view`, and can label episodes. Any
    other page has them embedded.
    """
    started = findings.results.started
    # An episode that broke at once has no instruction, so prefer one of the same task that has.
    examples = {one.task: one for one in sorted(started, key=lambda one: bool(one.instruction))}
    data = {
        "served": served,
        "tasks": [(one.task, one.family, one.instruction[:200]) for one in examples.values()],
        "episodes": list(map(summary, started)),
    }
    if not served:
        data |= bundle(findings.run, started, findings.pricing)
    script = (files("leash.report") / "templates" / "viewer.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _TEMPLATES.get_template("report.html").render(
        findings=findings,
        models=models_line(findings.models),
        data=data,
        script=script,
        script_hash=script_hash,
    )


def svg(plot: Plot, findings: Findings) -> str:
    """Render a plot as a file of its own. It names the models, since it may be shown alone."""
    return _TEMPLATES.get_template("plot.svg").render(
        plot=plot, width=780, height=440, standalone=True, models=models_line(findings.models)
    )
