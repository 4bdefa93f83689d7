"""Three published ways to balance a PINN's losses. They weigh every term and ignore the bounds."""

from dataclasses import dataclass

import numpy as np

from qpgd_np.law.adam import update_moments
from qpgd_np.law.checks import require_count, require_flag, require_fraction, require_positive
from qpgd_np.law.protocols import State, Terms, Vector

TINY = 1e-30  # keeps a ratio finite when a loss is exactly zero


@dataclass(frozen=True)
class Annealing:
    """Learning-rate annealing (Wang, Teng and Perdikaris, 2021, Algorithm 1).

    The `reference` term r, by default the first of the objective, has weight 1. For the others, `every` so many steps:

        λ̂ᵢ = max|∇L_r| / mean|∇(λᵢLᵢ)|        λᵢ ← (1 − α)λᵢ + αλ̂ᵢ

    That is what its reference code computes. `weighted=False` divides by mean|∇Lᵢ|, as the rule is often quoted.
    Then a term's weight can run away, since the better it is met the more it weighs.
    """

    alpha: float = 0.9
    every: int = 10
    reference: str | None = None
    weighted: bool = True

    def __post_init__(self) -> None:
        require_fraction("alpha", self.alpha, one=True)
        require_count("every", self.every)
        require_flag("weighted", self.weighted)

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        names = list(terms.losses)
        weights = state.memory.get("annealing_weights", np.ones(len(names)))
        if (state.step - 1) % self.every == 0:
            reference = (terms.objective or names)[0] if self.reference is None else self.reference
            if reference not in names:
                raise ValueError(f"Annealing's reference is {reference!r}, but the terms are {names}.")
            largest = np.abs(terms.gradients[reference]).max()
            means = np.array([np.abs(terms.gradients[name]).mean() for name in names])
            means = means * weights if self.weighted else means
            target = np.divide(largest, means, out=weights.copy(), where=means > 0)
            weights = (1 - self.alpha) * weights + self.alpha * target
            weights[names.index(reference)] = 1.0
            state.memory["annealing_weights"] = weights
        return _by_name(terms, weights)


@dataclass(frozen=True)
class GradNorm:
    """GradNorm (Chen, Badrinarayanan, Lee and Rabinovich, 2018, Algorithm 1), with norms over all of θ.

    The weights w take one Adam step of size `lr` on Σ|Gᵢ − Ḡ·rᵢ^α|, the target held fixed, and are then
    rescaled to add up to the number of terms:

        Gᵢ = wᵢ‖∇Lᵢ‖        rᵢ = L̃ᵢ / mean(L̃)        L̃ᵢ = Lᵢ(t) / Lᵢ(0)

    No weight falls below `floor` before the rescaling, since a negative one would make its loss grow.
    """

    alpha: float = 1.5
    lr: float = 0.025
    floor: float = 1e-3

    def __post_init__(self) -> None:
        if self.alpha != 0:
            require_positive("alpha", self.alpha)
        require_positive("lr", self.lr)
        require_positive("floor", self.floor)

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        losses = _sizes(terms)
        weights = state.memory.get("gradnorm_weights", np.ones_like(losses))
        progress = losses / state.memory.setdefault("first_losses", losses)
        norms = np.array([np.linalg.norm(terms.gradients[name]) for name in terms.losses])
        G = weights * norms
        slope = np.sign(G - G.mean() * (progress / progress.mean()) ** self.alpha) * norms
        m_hat, v_hat = update_moments(state, slope, 0.9, 0.999, key="gradnorm_")
        following = np.maximum(weights - self.lr * m_hat / (np.sqrt(v_hat) + 1e-8), self.floor)
        state.memory["gradnorm_weights"] = following / following.mean()
        return _by_name(terms, weights)


@dataclass(frozen=True)
class ReLoBRaLo:
    """Relative loss balancing with random lookback (Bischof and Kraus, 2021), for m terms:

        balance(t′) = m·softmax(Lᵢ(t) / (T·Lᵢ(t′)))
        λ(t) = α[ρλ(t−1) + (1 − ρ)·balance(0)] + (1 − α)·balance(t−1)

    T is `temperature`. ρ is 1 with probability `rho` and else 0, drawn from `seed` and the step's number.
    """

    alpha: float = 0.999
    temperature: float = 0.1
    rho: float = 0.999
    seed: int = 0

    def __post_init__(self) -> None:
        require_fraction("alpha", self.alpha, one=True)
        require_positive("temperature", self.temperature)
        require_fraction("rho", self.rho, one=True)
        require_count("seed", self.seed, least=0)

    def __call__(self, terms: Terms, state: State) -> dict[str, float]:
        memory, losses = state.memory, _sizes(terms)
        first = memory.setdefault("first_losses", losses)
        if np.random.default_rng([self.seed, state.step]).random() < self.rho:
            history = memory.get("relobralo_weights", np.ones_like(losses))
        else:
            history = self._balance(losses / first)
        recent = self._balance(losses / memory.get("last_losses", losses))
        weights = memory["relobralo_weights"] = self.alpha * history + (1 - self.alpha) * recent
        memory["last_losses"] = losses
        return _by_name(terms, weights)

    def _balance(self, ratios: Vector) -> Vector:
        powers = np.exp((ratios - ratios.max()) / self.temperature)
        return powers / powers.mean()


def _sizes(terms: Terms) -> Vector:
    """The losses, made fit to divide by. An energy may be negative, so its magnitude stands in."""
    return np.maximum(np.abs(list(terms.losses.values())), TINY)


def _by_name(terms: Terms, weights: Vector) -> dict[str, float]:
    return dict(zip(terms.losses, weights.tolist(), strict=True))
