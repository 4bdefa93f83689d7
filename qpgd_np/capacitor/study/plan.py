"""What a study consists of."""

from collections.abc import Sequence
from dataclasses import dataclass

from qpgd_np.capacitor import comparison
from qpgd_np.capacitor.comparison import Size
from qpgd_np.capacitor.study.methods import LEAST_SQUARES, NAIVE, NAMES, baseline
from qpgd_np.law.checks import require_count, require_positive
from qpgd_np.network.options import MLP

MOST_DRAWS, MOST_PROBES = 1000, 10_000
TUNING_SEEDS = 2**32  # they begin here, and the study's own seeds end here


@dataclass(frozen=True)
class Plan:
    """The methods, the draws and the sizes. The defaults are the reduced study.

    Parameters
    ----------
    methods
        Names from `methods.NAMES`. Their baselines and least squares are added.
    probes
        Numbers of probes. Four sit at the fixed positions; any other number is placed anew in each draw.
    draws, seed
        Draw k has the seed `seed + k`. It fixes the noise, the points and the starting weights.
    rates, tuning_draws
        Every Adam-based method tries each starting rate on so many separate draws for each number of probes, and
        keeps the one with the lowest mean field error. A single rate needs no tuning.
    size, newton_size
        The points, network and steps of the Adam-based methods, and of Gauss-Newton.
    """

    methods: Sequence[str] = NAMES
    probes: Sequence[int] = (4, 43)
    draws: int = 20
    seed: int = 0
    rates: Sequence[float] = (0.006, 0.02, 0.06)
    tuning_draws: int = 2
    size: Size = Size((500, 120, 40), MLP((16, 16, 16, 16), "gelu", "float32"), 3600)
    newton_size: Size = Size((500, 120, 40), MLP((16, 16, 16), "tanh", "float64"), 100)

    def __post_init__(self) -> None:
        for option in "methods", "probes", "rates":
            values = getattr(self, option)
            if isinstance(values, str) or not hasattr(values, "__len__"):
                raise TypeError(f"{option} must be a list, such as [{values!r}].")
            if not len(values):
                raise ValueError(f"{option} is empty. Give at least one.")
        for name in self.methods:
            if name not in NAMES:
                raise ValueError(f"There is no method {name!r}. Choose from {', '.join(map(repr, NAMES))}.")
        for rate in self.rates:
            require_positive("A learning rate", rate)
        for count in self.probes:
            _require_range("The number of probes", count, 1, MOST_PROBES)
        _require_range("draws", self.draws, 2, MOST_DRAWS)
        _require_range("tuning_draws", self.tuning_draws, 1, MOST_DRAWS)
        _require_range("seed", self.seed, 0, TUNING_SEEDS - self.draws)
        for size in self.size, self.newton_size:
            _require_size(size)

        wanted = {NAIVE, LEAST_SQUARES, *self.methods, *map(baseline, self.methods)}
        object.__setattr__(self, "methods", tuple(name for name in NAMES if name in wanted))
        object.__setattr__(self, "probes", tuple(sorted(set(map(int, self.probes)))))
        object.__setattr__(self, "rates", tuple(sorted(set(map(float, self.rates)))))

    @property
    def seeds(self) -> range:
        """The seeds of the draws that are reported."""
        return range(self.seed, self.seed + self.draws)

    @property
    def tuning_seeds(self) -> range:
        """The seeds of the draws that choose the rates."""
        return range(TUNING_SEEDS, TUNING_SEEDS + (self.tuning_draws if len(self.rates) > 1 else 0))


def _require_range(name: str, value: int, least: int, most: int) -> None:
    require_count(name, value, least=least)
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}, not {value:,}.")


def _require_size(size: Size) -> None:
    if not (isinstance(size, Size) and isinstance(size.network, MLP) and len(size.points) == 3):
        raise TypeError(f"A size is Size((inside, ground, plate), MLP(...), steps), not {size!r}.")
    require_count("steps", size.steps)
    for count in size.points:
        require_count("A number of points", count)


REDUCED = Plan()
PAPER = Plan(
    rates=(0.002, 0.004, 0.008),
    size=comparison.PAPER,
    newton_size=Size((2000, 300, 100), MLP((20, 20, 20, 20), "tanh", "float64"), 600),
)
