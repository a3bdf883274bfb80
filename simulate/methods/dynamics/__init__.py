"""How training is followed in time. Time is counted per example:

    dw = -(1/P) ∇[E - T ln p(w)] dt + √(2T/P) dW

So the high-T limit depends on P/T alone, and T = 0 is gradient flow.
"""

from simulate.methods.dynamics.exact import ExactPaths
from simulate.methods.dynamics.method import PathMethod
from simulate.methods.dynamics.stepping import Langevin, Metropolis

# In order of rank. Each has the name, and in figures the marker, of one of `METHODS`.
PATH_METHODS: dict[str, PathMethod] = {
    method.name: method for method in (ExactPaths(), Langevin(), Metropolis())
}
