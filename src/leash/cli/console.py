"""The commands' output. Results go to standard output, and all else to standard error."""

from rich.console import Console

from leash.core import Policy
from leash.core.saving import predict_saving

# Markup is off because errors and instructions may hold square brackets.
results = Console(markup=False, highlight=False, soft_wrap=True)
notes = Console(markup=False, highlight=False, soft_wrap=True, stderr=True)

_UNITS = {"s": "seconds", "usd": "dollars"}


def show_policy(policy: Policy, console: Console) -> None:
    diagnosis, forecast = policy.diagnosis, policy.forecast
    console.print(predict_saving(policy).summary, end="\n\n")
    console.print(f"{diagnosis.runs} runs of the weak agent, of which {diagnosis.failures} failed.")
    console.print("Out-of-fold AUROC (95%):")
    for name, auroc in diagnosis.auroc.items():
        console.print(f"  {name:16} {auroc:.2f}")
    console.print(*diagnosis.verdicts, sep="\n")
    others = ", and unfamiliar ones that look risky" if policy.escalate_unfamiliar else ""
    console.print(f"The policy hands over {forecast.rate:.0%} of tasks like these{others}.")
    if (stalls := policy.calibration.least_rate) and policy.budget <= stalls:
        console.print(
            "Those are the tasks on which the weak agent is stuck or out of steps. They use up the "
            "budget, and a larger one would let the gates hand them over earlier."
        )
    predictions = {
        "success": (forecast.success, ".0%"),
        "against strong": (forecast.gap, "+.1%"),
        f"{_UNITS.get(policy.unit, 'cost')} a task": (forecast.cost, ".3g"),
        "share of its cost": (forecast.cost_share, ".0%"),
    }
    for name, (estimate, form) in predictions.items():
        if estimate:
            console.print(f"  predicted {name:18} {estimate:{form}}")
