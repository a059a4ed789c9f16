"""The bootstrap under the names that the report's benchmark imports."""

from leash.core import metrics
from leash.report import estimates

RESAMPLES = metrics.RESAMPLES


class Bootstrap(metrics.Bootstrap):
    average = estimates.mean
