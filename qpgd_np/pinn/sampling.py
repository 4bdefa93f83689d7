"""The points of a Gauss-Newton step. They are new at every step: on fixed ones the network cheats in between."""

from collections.abc import Iterable

import numpy as np

from qpgd_np.law.protocols import State, Vector
from qpgd_np.pinn.batch import Batch, raw_residuals
from qpgd_np.pinn.losses import SquaredMean
from qpgd_np.pinn.model import METHOD, Model
from qpgd_np.pinn.squares import Squares
from qpgd_np.pinn.term import Array, Term

BOUNDARY_WEIGHT = 100.0  # an error on the boundary spreads through the region undiminished
CANDIDATES, MORE_CANDIDATES = 4, 20  # times the points of a batch, from which half of them are chosen by their residual
GROWTH = 6.0
RIM = 0.2  # the share of those at the edge of the region
INTEGRAL_POINTS = 8  # times the usual number. An integral has one row of J, so they are cheap.
MOST_READINGS = 4096  # in one step
MOST_POINTS = 3000  # that count as the usual number, when a result is checked
MANY_READINGS, GIVE = 100, 0.08
SAMPLED_BOUND = 0.9  # on random points a loss scatters, so it aims this far inside its bound

STEP, INTEGRALS, SUBSET, AUDIT, RESTART, CORRECTION = range(6)  # the method's random streams


def batches(model: Model, state: State) -> tuple[Batch, Batch | None]:
    """Return the batch for `GaussNewton`'s next step, and the one on which the step is checked."""
    both = draw_pair(model, state)
    weights = {name: weight for name, weight in physics_weights(model).items() if name not in model.bounds}
    bounds, give = {}, {}
    for name, bound in model.bounds.items():
        term, part = model.problem.terms[name], both[0][name]
        bounds[name] = bound * (SAMPLED_BOUND if is_redrawn(term) else 1.0)
        if term.kind == "readings" and len(model.points[name]) >= MANY_READINGS:
            # Half of all data sets lie outside Eq. (22) by chance. With many readings the excess is a few per cent,
            # but a network removes it only by fitting the noise of dozens of them.
            give[name] = GIVE * bound
        if term.kind == "readings" and len(part.points) < len(model.points[name]):
            bounds[name] += _loss(model, part) - _loss(model, Squares(term, model.points[name]))
    batch, check = (Batch(model.fields, parts, weights, bounds, give) for parts in both)
    return batch, check if any(map(is_redrawn, model.problem.terms.values())) else None


def physics_weights(model: Model) -> dict[str, float]:
    """Return the weight of each term but the readings."""
    return {
        name: BOUNDARY_WEIGHT if term.kind == "boundary" else 1.0
        for name, term in model.problem.terms.items()
        if term.kind != "readings"
    }


def is_redrawn(term: Term) -> bool:
    """Whether the term gets new points at every step. An integral does not: its value would jump with them."""
    return callable(term.points) and not isinstance(term.loss, SquaredMean)


def draw_pair(model: Model, state: State) -> tuple[dict[str, Squares], dict[str, Squares]]:
    """Return every term on two independent sets of points, and leave the fields at the state's θ."""
    model.fields.load(state.theta)
    rng, first, second = model.rng(METHOD, STEP, state.step), {}, {}
    times = 1 + GROWTH * state.memory.get("refused", 0.0)  # steps that fail on fresh points were fitted to too few
    for name, term in model.problem.terms.items():
        count = round(len(model.points[name]) * (1 if term.count else times))
        if not (callable(term.points) and is_redrawn(term)):
            first[name] = second[name] = Squares(term, kept_points(model, name))
        elif term.bound is None:
            first[name], second[name] = (Squares(term, rows) for rows in _weighted(model, term, count, rng))
        else:
            first[name], second[name] = (Squares(term, term.points(count, rng)) for _ in range(2))
    return first, second


def draw_evenly(model: Model, names: Iterable[str], times: int, rng: np.random.Generator) -> dict[str, Squares]:
    """Return the named terms on `times` the usual number of points, drawn with no regard to the residual."""
    found = {}
    for name in names:
        term = model.problem.terms[name]
        if callable(term.points) and is_redrawn(term):
            found[name] = Squares(term, term.points(times * min(len(model.points[name]), MOST_POINTS), rng))
        else:
            found[name] = Squares(term, kept_points(model, name))
    return found


def kept_points(model: Model, name: str) -> Array:
    """Return the points of a term that has the same ones at every step."""
    if name not in model.kept:
        term, points = model.problem.terms[name], model.points[name]
        if callable(term.points):
            points = term.points(INTEGRAL_POINTS * len(points), model.rng(METHOD, INTEGRALS))
        elif term.kind == "readings" and len(points) > MOST_READINGS and getattr(term.loss, "p", 2) == 2:
            points = points[np.sort(model.rng(METHOD, SUBSET).choice(len(points), MOST_READINGS, replace=False))]
        model.kept[name] = points
    return model.kept[name]


def _weighted(model: Model, term: Term, count: int, rng: np.random.Generator) -> list[Array]:
    """Return two sets of points. Half of each is spread evenly, and half in proportion to |r|."""
    pool, size = _candidates(model, term, CANDIDATES * count, rng)
    if term.kind == "interior" and np.sum(size[size > 10 * size.mean()]) > 0.2 * size.sum():
        # A narrow front holds few candidates, and the same ones would be chosen many times over.
        more, sizes = _candidates(model, term, MORE_CANDIDATES * min(count, MOST_POINTS), rng)
        pool, size = np.vstack([pool, more]), np.concatenate([size, sizes])
    mean = size.mean()
    density = 1 + size / mean if 0 < mean < np.inf else np.ones(len(pool))
    return [_systematic(pool[half::2], density[half::2], count, rng) for half in range(2)]


def _candidates(model: Model, term: Term, count: int, rng: np.random.Generator) -> tuple[Array, Vector]:
    """Return points of the term and its rim, and |r| at each."""
    assert callable(term.points)
    on_rim = round(RIM * count) if term.rim else 0
    pool = term.points(count - on_rim, rng)
    if term.rim and on_rim:
        pool = np.vstack([pool, term.rim(on_rim, rng)])
    return pool, np.abs(raw_residuals(model.fields, Squares(term, pool)))


def _systematic(pool: Array, density: Vector, count: int, rng: np.random.Generator) -> Array:
    """Pick rows at even steps of the cumulative density, which keeps the strata that the sampler made."""
    total = np.cumsum(density)
    picks = np.searchsorted(total, (np.arange(count) + rng.random()) * (total[-1] / count))
    return pool[np.minimum(picks, len(pool) - 1)]


def _loss(model: Model, part: Squares) -> float:
    rho = part(raw_residuals(model.fields, part))[0]
    return float(rho @ rho)
