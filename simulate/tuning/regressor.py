"""The tuned network, as a scikit-learn estimator."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from simulate.numerics.blas import one_blas_thread
from simulate.numerics.copies import originals
from simulate.tuning.choosing import ITSELF, Choices, Search
from simulate.tuning.growth import growth_of
from simulate.tuning.network import Network
from simulate.tuning.noise import UnevenNoise, wild_labels
from simulate.tuning.placing import FROM_ROWS, pivots, placed
from simulate.tuning.process import Process, Sample
from theory.arrays import Array
from theory.basis import KERNELS, Basis

_KERNELS = ("matern32", "matern52")  # a rougher one needs a unit at nearly every row
_MOST_ROWS_AS_UNITS = 1500
_MOST_UNITS, _MOST_PRODUCTS = 1000, 3 * 10**10  # in a longer table, and its rows × units²
_UNEXPLAINED = 0.01  # of the noise, the prior variance that the units may leave
_RIDGE_FACTORS = (1, 0.01, 0.03, 0.1, 0.3, 3, 10, 30, 100, 1000, 10_000)  # on the process's own
_LARGEST = 1e100  # so that squares stay inside float64
_CLEARLY_BETTER = 0.98  # than that ridge, in the squared error on rows that are left out


class RBFRegressor(RegressorMixin, BaseEstimator):
    """A network of radial units beside a linear part, with all its settings chosen from the rows.

    A Gaussian process is fitted by its evidence, with a length for each input and logarithms of
    skewed columns where those clearly pay. Its units are then placed on rows by pivoted Cholesky,
    and their weights are found by ridge regression. Copies of a row count once. Inputs and labels
    need no scaling, and every argument may be left out.

    Args:
        kernel: "gaussian", "laplace", "matern32" or "matern52". By default one of the last two.
        lengths: One for all inputs or one for each, in their own units.
        stretch: Whether those lengths may all be multiplied by one factor.
        ties: A name or number for each input. Those with the same one share a length, as the
            indicators of one category should.
        units: The most units. By default there are as many as matter: up to one on every row
            of a table of 1,500, and up to 1,000 in a longer one.
        centres: "pivoted", "kmeans", "rows", or an array of them in the inputs' own units.
        prior: On the units' weights: "kernel", or "independent" as in the paper.
        ridge: T/σ_α², or several to choose from by the error on rows that are left out.
        choices: The `choices_` of an earlier fit to the same rows, to spare the search.
        random_state: Seeds the order in which rows are looked at, and the placing of centres.

    Attributes:
        choices_: Its `transformed` and `label_form` say what was done to the columns, and its
            `process` has the `kernel` and the `lengths`, in standard deviations of each input.
        n_units_: How many units there are.
        ridge_: The ridge that they were trained with.
        uneven_noise_: Whether the noise was found to depend on the inputs.
        wild_rows_: The places of any rows whose labels are far from what the others predict.
        growth_: How its error would fall with more rows: the share `unlearnt`, and its `exponent`.

    Example:
        >>> x = np.linspace(0, 3, 100)[:, None]
        >>> y = np.sin(3 * x[:, 0]) + 0.1 * np.random.default_rng(0).normal(size=100)
        >>> mean, sd = RBFRegressor().fit(x, y).predict([[0.5]], return_std=True)
        >>> mean.round(1), sd.round(1)
        (array([1.]), array([0.1]))
    """

    def __init__(
        self,
        *,
        kernel: str | None = None,
        lengths: ArrayLike | None = None,
        stretch: bool = False,
        ties: ArrayLike | None = None,
        units: int | None = None,
        centres: str | ArrayLike = "pivoted",
        prior: str = "kernel",
        ridge: float | Sequence[float] | None = None,
        choices: Choices | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.lengths = lengths
        self.stretch = stretch
        self.ties = ties
        self.units = units
        self.centres = centres
        self.prior = prior
        self.ridge = ridge
        self.choices = choices
        self.random_state = random_state

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the network and train it.

        Args:
            X: The inputs, of shape (N, p).
            y: The labels, of shape (N,).
            groups: Whose each row is, such as a patient's. The network is then tuned for new
                groups, and its standard deviation is that of a label from one.
        """
        random = np.random.default_rng(self.random_state)
        every = self._checked(X, y, groups)
        places = random.permutation(np.unique(originals(every.inputs, every.labels)))
        rows = every.at(places)
        search = self._search()
        self.choices_ = self.choices or search.choose(rows)
        self._input_scaling, self._label_scaling = self.choices_.scalings(rows)

        scaled, process = self.choices_.scaled(rows, len(places)), self.choices_.process
        noise = process.ridge + (0.0 if scaled.groups is None else process.shared)
        ridges = noise * np.array(_RIDGE_FACTORS) if self.ridge is None else np.ravel(self.ridge)
        basis = self._basis(scaled.inputs, process, random)
        self._network = Network(scaled, basis, process, ridges.tolist(), margin=_CLEARLY_BETTER)
        self._uneven_noise = UnevenNoise.of(self._network, scaled, search.ties)

        self.n_units_, self.ridge_ = basis.units, self._network.ridge
        self.uneven_noise_ = self._uneven_noise is not None
        self.wild_rows_ = np.sort(places[wild_labels(self._network, scaled)])
        self.growth_ = growth_of(scaled.inputs, process)
        return self

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...
    @one_blas_thread()
    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The mean label of each row.

        Args:
            X: The inputs, with the columns that `fit` had.
            return_std: Also give the standard deviation of a new label about each prediction. It
                follows the noise, and grows where there were few rows.
        """
        check_is_fitted(self)
        inputs = self._input_scaling(validate_data(self, X, dtype=np.float64, reset=False))
        variance = np.zeros(len(inputs))
        if return_std or self.choices_.label_form != ITSELF:
            variance = self._network.variance(inputs)
            variance *= self._uneven_noise.factors(inputs) if self._uneven_noise else 1.0
        mean, sd = self._label_scaling.moments(self._network.mean(inputs), variance)
        return (mean, sd) if return_std else mean

    def _checked(self, X: Any, y: Any, groups: Any) -> Sample:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        sizes = np.abs(np.column_stack([X, y])).max(axis=0)
        if ((sizes > _LARGEST) | ((sizes < 1 / _LARGEST) & (sizes > 0))).any():
            span = f"between {1 / _LARGEST:g} and {_LARGEST:g}"
            raise ValueError(f"the largest value of each input and of y must lie {span}")
        if groups is not None:
            check_consistent_length(y, groups)
            groups = np.unique(groups, return_inverse=True)[1]
        return Sample(X, y.astype(float), groups if groups is not None and groups.any() else None)

    def _search(self) -> Search:
        """What the arguments leave to be chosen."""
        count = self.n_features_in_
        if self.kernel is not None and self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}")
        ties = np.arange(count) if self.ties is None else np.asarray(self.ties)
        if ties.shape != (count,):
            raise ValueError(f"ties must have one entry for each of the {count} inputs")
        lengths = None if self.lengths is None else np.asarray(self.lengths, float).ravel()
        if lengths is not None and (len(lengths) not in (1, count) or not (lengths > 0).all()):
            raise ValueError(f"lengths must be positive: one, or one for each of {count} inputs")
        if self.ridge is not None and not np.min(self.ridge) >= 0:
            raise ValueError(f"ridge must not be negative, as {self.ridge!r} is")
        return Search(
            kernels=[self.kernel] if self.kernel else _KERNELS,
            ties=np.unique(ties, return_inverse=True)[1],
            lengths=lengths,
            stretches=self.stretch,
            takes_logs=lengths is None and isinstance(self.centres, str),
        )

    def _basis(self, inputs: Array, process: Process, random: np.random.Generator) -> Basis:
        like: dict[str, Any] = {"kernel": process.kernel, "scales": process.lengths}
        if not isinstance(self.centres, str):
            centres = self._input_scaling(np.array(self.centres, float, ndmin=2))
            return Basis(centres, 1.0, prior_kind=self.prior, **like)
        if self.centres not in FROM_ROWS:
            raise ValueError(f"centres must be an array or one of {', '.join(FROM_ROWS)}")
        if self.units is not None and self.units < 1:
            raise ValueError(f"units must be at least 1, not {self.units}")
        distinct = np.unique(inputs, axis=0)
        affordable = min(_MOST_UNITS, math.isqrt(_MOST_PRODUCTS // len(inputs)))
        if len(distinct) <= _MOST_ROWS_AS_UNITS:
            affordable = len(distinct)
        most = min(self.units or affordable, len(distinct))
        if self.centres == "pivoted":
            rows = random.permutation(distinct)[: 2 * max(most, affordable)]
            enough = 0.0 if self.units else _UNEXPLAINED * process.ridge
            centres = rows[pivots(Basis(rows, 1.0, **like), most, random, enough)]
        else:
            centres = placed(self.centres, distinct, most, random, None)
        return Basis(centres, 1.0, prior_kind=self.prior, **like)
