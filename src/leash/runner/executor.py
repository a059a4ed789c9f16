"""Where a config's environments and in-process models run: here, or on a cluster."""

from typing import Protocol

from leash import envs, models, strong
from leash.config import ClusterSettings
from leash.envs.settings import EnvironmentSettings
from leash.errors import needs_extra
from leash.models.settings import WeakSettings
from leash.models.weak_model import WeakModel
from leash.protocols import EnvironmentHost, StrongProvider
from leash.strong.settings import StrongSettings


class Executor(Protocol):
    lost: set[str]
    """The tasks whose latest environment went down with the machine that held it."""

    def host(self, environment: EnvironmentSettings, workers: int) -> EnvironmentHost: ...

    async def weak(self, settings: WeakSettings) -> WeakModel: ...

    async def strong(self, settings: StrongSettings) -> StrongProvider: ...

    def describe(self) -> str: ...

    def close(self) -> None: ...


class LocalExecutor:
    def __init__(self) -> None:
        self.lost: set[str] = set()

    def host(self, environment: EnvironmentSettings, workers: int) -> EnvironmentHost:
        return envs.host(environment)

    async def weak(self, settings: WeakSettings) -> WeakModel:
        return await models.load(settings)

    async def strong(self, settings: StrongSettings) -> StrongProvider:
        return strong.load(settings)

    def describe(self) -> str:
        return "Everything runs on this machine."

    def close(self) -> None:
        pass


def open_executor(cluster: ClusterSettings | None) -> Executor:
    if not cluster:
        return LocalExecutor()
    with needs_extra("ray"):
        from leash.runner.ray.connection import RayExecutor
    return RayExecutor(cluster)
