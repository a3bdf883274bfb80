"""[sampler]: how chains are run."""

from dataclasses import dataclass

from simulate.mcmc.settings import Settings
from simulate.spec.resolution import Resolution
from simulate.spec.table import Table, key
from simulate.spec.tuned import GIVE_UNITS
from simulate.spec.values import POSITIVE, SWITCH, one_of, whole


def _chains(keys: Resolution, name: str) -> int:
    if keys.adaptive and keys.written(name) == 1 and keys["sampler.start"] != "target":
        keys.refuse(name, "one chain cannot tell if it is stuck in a mode; use more")
    return keys.written(name)


def _tempering(keys: Resolution, name: str) -> bool:
    if keys.written(name) and not keys.adaptive:
        keys.refuse(name, "a fixed basis has only one mode; remove this key")
    return keys.written(name) if name in keys.given else keys.adaptive


@dataclass(frozen=True, kw_only=True, repr=False)
class SamplerSettings(Table, Settings):
    """How chains are run. A number that is None is found automatically."""

    steps: int | None = key(whole(8, 10**15))
    warmup: int | None = key(whole(0, 10**15))
    chains: int = key(whole(1, 1024), 4, rule=_chains)
    step_size: float | None = key(POSITIVE)
    precondition: bool = key(SWITCH, True)
    tempering: bool = key(SWITCH, rule=_tempering)
    start: str = key(one_of(["dispersed", "target"]), "dispersed")

    @staticmethod
    def why_absent(keys: Resolution) -> str:
        return GIVE_UNITS if keys["student.tune"] else ""
