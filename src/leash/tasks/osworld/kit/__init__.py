"""The code that runs in OSWorld's own environment, whose pinned libraries leash cannot share.

`leash osworld` copies this folder there as `leash_osworld`. So it runs on Python 3.10, imports
only the standard library and its own files, and reaches leash over HTTP.
"""

from .agent import LeashAgent, ScreenLost
from .client import ServerError

__all__ = ["LeashAgent", "ScreenLost", "ServerError"]
