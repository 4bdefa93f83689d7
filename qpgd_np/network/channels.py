"""Which derivatives a point carries through the network."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Channels:
    """The rows of a jet: the value u, then ∂u/∂xᵢ for each i in `first`, then one row for each entry of `second`.

    An entry {(i, j): a, ...} is the row Σ a·∂²u/∂xᵢ∂xⱼ, so a whole Laplacian costs one row. Its i and j must
    be in `first`, because the chain rule for a second derivative uses the first ones.

    >>> len(Channels(first=(0, 1), second=({(0, 0): 1.0, (1, 1): 1.0},)))
    4
    """

    first: tuple[int, ...] = ()
    second: tuple[Mapping[tuple[int, int], float], ...] = ()

    def __post_init__(self) -> None:
        for row in self.second:
            for axes in row:
                if len(axes) != 2:
                    raise ValueError(
                        f"A derivative along {axes} is not of second order. For a higher order, make u″ a field v "
                        "of its own, and add the equation v = u″."
                    )
                if not set(axes) <= set(self.first):
                    raise ValueError(f"The second derivative along {axes} needs both axes in first={self.first}.")

    def __len__(self) -> int:
        return 1 + len(self.first) + len(self.second)


VALUE = Channels()


def laplacian(dimensions: int) -> Channels:
    """Return the channels u, ∇u and ∇²u."""
    axes = tuple(range(dimensions))
    return Channels(axes, ({(i, i): 1.0 for i in axes},))
