"""leash lets a small model drive, and hands over to a strong one when failure is likely."""

from importlib import import_module
from typing import TYPE_CHECKING

from leash.errors import LeashError, needs_extra

if TYPE_CHECKING:
    from leash import dialects
    from leash.core.bank import Bank
    from leash.core.fitting.fit import fit
    from leash.core.gate import Decision, Gate, ShadowRules
    from leash.core.policy import Policy
    from leash.core.probe import Probe
    from leash.core.tracker import Tracker
    from leash.models.local.capture import capture as capture
    from leash.runs.training_episodes import bank_from_runs

__all__ = [
    "Bank",
    "Decision",
    "Gate",
    "LeashError",
    "Policy",
    "Probe",
    "ShadowRules",
    "Tracker",
    "bank_from_runs",
    "dialects",
    "fit",
]

# Each name is imported on first use, so that the command line starts without NumPy.
_MODULE_OF = {
    "Bank": "core.bank",
    "Decision": "core.gate",
    "Gate": "core.gate",
    "Policy": "core.policy",
    "Probe": "core.probe",
    "ShadowRules": "core.gate",
    "Tracker": "core.tracker",
    "bank_from_runs": "runs.training_episodes",
    "fit": "core.fitting.fit",
}


def __getattr__(name: str) -> object:
    if name == "dialects":
        return import_module("leash.dialects")
    if name == "__version__":
        return import_module("importlib.metadata").version("leash-cua")
    if name == "capture":  # Not in __all__, so that "from leash import *" needs no torch.
        with needs_extra("local"):
            return import_module("leash.models.local.capture").capture
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'leash' has no attribute {name!r}")
    return getattr(import_module(f"leash.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
