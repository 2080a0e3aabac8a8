"""The cumulative logit model with crossed random intercepts, fitted as R's `ordinal::clmm` does.

    P(score <= k) = logistic(threshold[k] - coefficient * treated - rater's effect - item's effect)

The effects are integrated out by the Laplace approximation. Its gradient is exact, and one
grouping is eliminated from each linear system, so time grows in step with the larger grouping.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_MOST_STEPS = 60
_LONGEST_STEP = 2.0  # In logits. Far from the optimum, Newton's step can be any length.
_NUDGE = 1e-5  # For the Hessian, by differences of the gradient.
_SETTLED = 1e-4  # No parameter would move further.


class NoConvergenceError(Exception):
    """The likelihood has no maximum, or it was not found."""


@dataclass(frozen=True)
class Effect:
    """How the treated rows differ from the others, in log odds of a higher score."""

    coefficient: float
    standard_error: float
    log_likelihood: float
    null_log_likelihood: float
    rater_deviation: float
    item_deviation: float

    @property
    def p(self) -> float:
        """Of the likelihood ratio test, which has one degree of freedom."""
        return math.erfc(math.sqrt(max(self.log_likelihood - self.null_log_likelihood, 0.0)))


def fit_effect(
    scores: ArrayLike, treated: ArrayLike, raters: ArrayLike, items: ArrayLike
) -> Effect:
    """Fit the model with and without the coefficient. Only the order of the scores counts."""
    levels, by_rater, by_item = map(_numbered, (scores, raters, items))
    swapped = by_rater.max() > by_item.max()
    few, many = (by_item, by_rater) if swapped else (by_rater, by_item)
    model = _Likelihood(levels, np.asarray(treated, float), few, many)
    below = np.bincount(levels).cumsum()[:-1] / len(levels)
    thresholds = 1.3 * np.log(below / (1 - below))
    start = np.r_[0.0, 1.0, 1.0, thresholds[0], np.log(np.diff(thresholds))]
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        try:
            null, null_cost, _ = _minimise(model, start, fixed=1)
            # A deviation of 0 is a stationary point, which the full model could never leave.
            null[1:3] = np.maximum(np.abs(null[1:3]), 0.3)
            full, cost, covariance = _minimise(model, null, fixed=0)
        except np.linalg.LinAlgError:
            raise NoConvergenceError from None
    if cost > null_cost + 1e-6:
        raise NoConvergenceError
    of_few, of_many = np.abs(full[1:3]).tolist()
    rater, item = (of_many, of_few) if swapped else (of_few, of_many)
    return Effect(float(full[0]), math.sqrt(covariance[0, 0]), -cost, -null_cost, rater, item)


def _numbered(values: ArrayLike) -> NDArray[np.intp]:
    return np.unique(np.asarray(values), return_inverse=True)[1]


def _logistic(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


class _Curvature:
    """The Hessian in the effects: two diagonal blocks, and the `few` by `many` one between them."""

    def __init__(self, few: Floats, many: Floats, between: Floats) -> None:
        self.many = many
        self.scaled = between / many
        self.reduced = np.diag(few) - self.scaled @ between.T

    def solve(self, few: Floats, many: Floats) -> tuple[Floats, Floats]:
        first: Any = np.linalg.solve(self.reduced, few - self.scaled @ many)
        return first, many / self.many - first @ self.scaled

    def log_determinant(self) -> float:
        return float(np.linalg.slogdet(self.reduced)[1] + np.log(self.many).sum())

    def inverse(self) -> tuple[Floats, Floats, Floats]:
        """The diagonals of its two square blocks, and the block between."""
        first: Any = np.linalg.inv(self.reduced)
        between = -first @ self.scaled
        return first.diagonal(), 1 / self.many - (self.scaled * between).sum(0), between


class _Likelihood:
    """The cost, minus the log-likelihood, with its gradient.

    The parameters are the coefficient, the deviations of the groupings with `few` and with `many`
    members, the first threshold, and the logarithm of each step to the next. Effects are in units
    of their deviation, so that a deviation may be 0.
    """

    def __init__(
        self,
        levels: NDArray[np.intp],
        treated: Floats,
        few: NDArray[np.intp],
        many: NDArray[np.intp],
    ) -> None:
        self.levels, self.treated, self.few, self.many = levels, treated, few, many
        self.shape = int(few.max()) + 1, int(many.max()) + 1
        self.cells = few * self.shape[1] + many
        self.modes = np.zeros(self.shape[0]), np.zeros(self.shape[1])
        """The likeliest effects at the last parameters, from which the next search starts."""

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        coefficient, a, b = parameters[:3]
        steps = np.exp(parameters[4:])
        thresholds = np.r_[-np.inf, parameters[3], parameters[3] + steps.cumsum(), np.inf]
        shift = coefficient * self.treated
        upper, lower = thresholds[self.levels + 1] - shift, thresholds[self.levels] - shift
        gap = np.r_[np.inf, steps, np.inf][self.levels]
        cost, high, low, curvature = self._find_modes(upper, lower, a, b)
        cost += 0.5 * curvature.log_determinant() - np.log(-np.expm1(-gap)).sum()

        # A parameter acts on the determinant both directly and by moving the modes.
        dense_high, dense_low = high * (1 - high), low * (1 - low)
        bend_high, bend_low = dense_high * (1 - 2 * high), dense_low * (1 - 2 * low)
        own_few, own_many, between = curvature.inverse()
        shared = between.ravel()[self.cells]
        of_few, of_many = a * own_few[self.few] + b * shared, b * own_many[self.many] + a * shared
        leverage = 0.5 * (a * of_few + b * of_many)
        pull = -leverage * (bend_high + bend_low)
        moved_few, moved_many = curvature.solve(*self._sums(pull, a, b))
        moved_few, moved_many = moved_few[self.few], moved_many[self.many]
        moved, apart = a * moved_few + b * moved_many, 1 / np.expm1(gap)
        by_upper = high - 1 - apart + leverage * bend_high + moved * dense_high
        by_lower = low + apart + leverage * bend_low + moved * dense_low
        by_shift, weight, slope = -by_upper - by_lower, dense_high + dense_low, 1 - high - low
        by_threshold = (
            np.bincount(self.levels, by_upper)[:-1] + np.bincount(self.levels, by_lower)[1:]
        )
        gradient = np.r_[
            by_shift @ self.treated,
            by_shift @ self.modes[0][self.few] + weight @ of_few - slope @ moved_few,
            by_shift @ self.modes[1][self.many] + weight @ of_many - slope @ moved_many,
            by_threshold[::-1].cumsum()[::-1] * np.r_[1.0, steps],
        ]
        return float(cost), gradient

    def _sums(self, values: Floats, a: float, b: float) -> tuple[Any, Any]:
        return a * np.bincount(self.few, values), b * np.bincount(self.many, values)

    def _find_modes(
        self, upper: Floats, lower: Floats, a: float, b: float
    ) -> tuple[float, Floats, Floats, _Curvature]:
        """Newton's method on a convex cost. Also gives each row's P(<= score) and P(< score)."""

        def at(few: Floats, many: Floats) -> tuple[float, Floats]:
            shift = a * few[self.few] + b * many[self.many]
            rows = np.logaddexp(0, shift - upper) + np.logaddexp(0, lower - shift)
            return float(rows.sum() + 0.5 * (few @ few + many @ many)), shift

        few, many = self.modes
        cost, shift = at(few, many)
        for _ in range(4 * _MOST_STEPS):
            high, low = _logistic(upper - shift), _logistic(lower - shift)
            weight = high * (1 - high) + low * (1 - low)
            on_few, on_many = self._sums(weight, a * a, b * b)
            between: Any = np.bincount(self.cells, a * b * weight, math.prod(self.shape))
            curvature = _Curvature(1 + on_few, 1 + on_many, between.reshape(self.shape))
            by_few, by_many = self._sums(1 - high - low, a, b)
            step_few, step_many = curvature.solve(by_few + few, by_many + many)
            if max(np.abs(step_few).max(), np.abs(step_many).max()) < 1e-9:
                self.modes = few, many
                return cost, high, low, curvature
            while (tried := at(few - step_few, many - step_many))[0] > cost * (1 + 1e-12):
                step_few, step_many = step_few / 2, step_many / 2
            few, many, (cost, shift) = few - step_few, many - step_many, tried
        raise NoConvergenceError


def _minimise(model: _Likelihood, start: Floats, fixed: int) -> tuple[Floats, float, Floats]:
    """Newton's method on all but the first `fixed` parameters. Gives their covariance too."""
    parameters = start.copy()
    cost, gradient = model(parameters)
    directions = np.eye(len(start))[fixed:]
    for _ in range(_MOST_STEPS):
        nudged = np.array([model(parameters + _NUDGE * each)[1] for each in directions])
        hessian = (nudged - gradient)[:, fixed:] / _NUDGE
        bends, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        # Taking each curvature as positive leads downhill from a saddle too.
        inverse = axes / np.maximum(np.abs(bends), 1e-8) @ axes.T
        step = inverse @ gradient[fixed:] @ directions
        if (length := np.abs(step).max()) < _SETTLED:
            if bends[0] > 1e-6:
                return parameters, cost, inverse
            if bends[0] > -1e-6:
                break
            step, length = 0.1 * axes[:, 0] @ directions, 0.1
        step *= min(1.0, _LONGEST_STEP / length)
        while not (tried := model(parameters - step))[0] <= cost + 1e-9:
            step /= 2
            if not np.abs(step).max() > 1e-9:
                raise NoConvergenceError
        parameters, (cost, gradient) = parameters - step, tried
    raise NoConvergenceError
