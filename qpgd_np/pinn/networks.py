"""Gauss-Newton's three networks, and how finely each starts."""

from qpgd_np.network.options import MLP
from qpgd_np.pinn.problem import Field

SMALL = MLP((16, 16, 16), "tanh", "float64")
DEEP = MLP((20, 20, 20, 20), "tanh", "float64")  # room for a sharp front
WAVES = MLP((144,), "sine", "float64")  # a sum of sines

WAVE_GAINS = (300.0, 65.0, 35.0)  # frequencies that span a dozen periods in one coordinate, and fewer in more
DEEP_GAIN = 5 / 3  # a front forms in half the steps


def first_gain(options: MLP, field: Field) -> float:
    """Return the factor on the first layer's initial weights."""
    shape = options.hidden, options.activation
    if shape == (WAVES.hidden, WAVES.activation):
        return WAVE_GAINS[min(len(field.coordinates), 3) - 1]
    return field.gain * (DEEP_GAIN if shape == (DEEP.hidden, DEEP.activation) and field.gain > 1 else 1.0)
