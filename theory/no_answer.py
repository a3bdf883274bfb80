"""How a theory says that it has no number to give, and why."""

import math


class NoAnswer(ArithmeticError):
    """The theory has no number here. The message is the reason."""

    value = math.nan


class Diverges(NoAnswer):
    """The theory's ε_g is infinite here."""

    value = math.inf
