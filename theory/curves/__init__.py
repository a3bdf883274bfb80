"""The learning curves of a linear model. Each is `curve(basis, examples, temperature)`."""

from theory.curves import annealed, asymptotic, cavity, high_temperature, replica
from theory.curves.prediction import Curve

CURVES: dict[str, Curve] = {
    "high_t": high_temperature.high_t,
    "high_t_prior": high_temperature.high_t_prior,
    "asymptotic": asymptotic.asymptotic,
    "annealed": annealed.annealed,
    "replica": replica.replica,
    "cavity": cavity.cavity,
}
