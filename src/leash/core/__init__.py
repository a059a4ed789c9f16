"""Arrays in, numbers out: from a bank of reference runs to a policy that gates new ones.

Fitting reads `bank`, `table`, then `paper` or `value`. Deciding reads `reader`, `plan`, `gate`.
"""

from leash.core.bank import Bank
from leash.core.fitting.diagnosis import Diagnosis
from leash.core.fitting.fit import fit
from leash.core.gate import Decision, Gate, ShadowRules
from leash.core.metrics import Estimate
from leash.core.plan import Forecast
from leash.core.policy import Policy
from leash.core.probe import Probe
from leash.core.tracker import Tracker

__all__ = [
    "Bank",
    "Decision",
    "Diagnosis",
    "Estimate",
    "Forecast",
    "Gate",
    "Policy",
    "Probe",
    "ShadowRules",
    "Tracker",
    "fit",
]
