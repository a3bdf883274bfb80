"""How thermal averages are got. Specs, tables, figures and verdicts all read `METHODS`."""

from simulate.mcmc.samplers.hamiltonian import HMC, MALA
from simulate.mcmc.samplers.langevin import LANGEVIN
from simulate.mcmc.samplers.metropolis import METROPOLIS
from simulate.methods.exact import Exact
from simulate.methods.method import Method
from simulate.methods.sampling import Sampling
from simulate.methods.splitting import Splitting

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Exact(name="exact", rank=1, marker="o"),
        Splitting(name="splitting", rank=0, marker="P"),
        Sampling(name="langevin", rank=5, marker="^", sampler=LANGEVIN),
        Sampling(name="metropolis", rank=4, marker="s", sampler=METROPOLIS),
        Sampling(name="mala", rank=3, marker="D", sampler=MALA),
        Sampling(name="hmc", rank=2, marker="v", sampler=HMC),
    )
}
