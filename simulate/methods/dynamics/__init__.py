"""How training is followed in time. Time is counted per example:

    dw = -(1/P) ∇[E - T ln p(w)] dt + √(2T/P) dW

So the high-T limit depends on P/T alone, and T = 0 is gradient flow.
"""

from simulate.methods.dynamics.diffusion import Langevin, Metropolis
from simulate.methods.dynamics.exact import ExactPaths
from simulate.methods.dynamics.sgd import StochasticGradient
from simulate.methods.method import Method

SGD = StochasticGradient(name="sgd", rank=3, marker="D")
PATH_METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        ExactPaths(name="exact", rank=0, marker="o"),
        Langevin(name="langevin", rank=1, marker="^"),
        Metropolis(name="metropolis", rank=2, marker="s"),
        SGD,
    )
}
