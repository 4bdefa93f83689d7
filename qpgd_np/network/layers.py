"""The rules of a layer, z = h·W + b and h = σ(z), each above its reverse.

Every array here is a jet on a tile of points, with shape (channels, points, units). Channel 0 is the value. The
others are derivatives with respect to the network's inputs: first ones zᵢ, and sums of second ones
z_L = Σ aᵢⱼ·zᵢⱼ. A name ending in `_bar` is the derivative of the loss with respect to that array.
"""

from qpgd_np.network.activations import sigma
from qpgd_np.network.jit import compiled, reordered
from qpgd_np.network.matmul import matmul
from qpgd_np.network.vectors import Array, flat, rows


@compiled
def linear(h: Array, w: Array, b: Array, z: Array) -> None:
    """z = h·W + b. Differentiation is linear, so all channels share one product. Only the value gets b."""
    matmul(rows(z), rows(h)[:, : len(w)], w, False)
    for point in range(z.shape[1]):
        for unit in range(len(b)):
            z[0, point, unit] += b[unit]


@compiled
def linear_reverse(z_bar: Array, w_transposed: Array, h_bar: Array) -> None:
    """h̄ = z̄·Wᵀ."""
    matmul(rows(h_bar), rows(z_bar)[:, : len(w_transposed)], w_transposed, False)


@compiled
def linear_gradient(h: Array, z_bar: Array, points: int, w_bar: Array, b_bar: Array) -> None:
    """W̄ += hᵀ·z̄ and b̄ += Σ z̄, for the stacked rows of some points. Only the value rows, which come first, reach b."""
    matmul(w_bar, h[:, : len(w_bar)].T, z_bar, True)
    for point in range(points):
        for unit in range(len(b_bar)):
            b_bar[unit] += z_bar[point, unit]


@compiled
def activate(code: int, pairs: Array, a: Array, z: Array, h: Array, slope: Array) -> None:
    """The chain rule for h = σ(z):

        h = σ(z)        hᵢ = σ′·zᵢ        h_L = σ′·z_L + σ″·Σ aᵢⱼ·zᵢ·zⱼ

    Each row of `pairs` names the channels (L, i, j) of one aᵢⱼ. For the reverse rule, `slope` keeps the
    derivative of each of these with respect to the value z.
    """
    z, h, slope = flat(z), flat(h), flat(slope)
    for k in range(z.shape[1]):
        s0, s1, s2, s3 = sigma(code, z[0, k])
        h[0, k], slope[0, k] = s0, s1
        for c in range(1, len(z)):
            h[c, k], slope[c, k] = s1 * z[c, k], s2 * z[c, k]
        for pair in range(len(a)):
            L, i, j = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
            product = a[pair] * z[i, k] * z[j, k]
            h[L, k] += s2 * product
            slope[L, k] += s3 * product


@compiled
def activate_reverse(pairs: Array, a: Array, slope: Array, h_bar: Array, z_bar: Array) -> None:
    """Each channel of z collects from the channels of h that it went into, with aᵢⱼ = aⱼᵢ:

    z̄ = Σ slope·h̄        z̄ᵢ = σ′·h̄ᵢ + 2·Σ aᵢⱼ·σ″zⱼ·h̄_L        z̄_L = σ′·h̄_L
    """
    slope, h_bar, z_bar = flat(slope), flat(h_bar), flat(z_bar)
    for k in range(z_bar.shape[1]):
        s1 = slope[0, k]
        total = s1 * h_bar[0, k]
        for c in range(1, len(z_bar)):
            total += slope[c, k] * h_bar[c, k]
            z_bar[c, k] = s1 * h_bar[c, k]
        z_bar[0, k] = total
        for pair in range(len(a)):
            L, i, j = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
            z_bar[i, k] += (a[pair] + a[pair]) * slope[j, k] * h_bar[L, k]


@reordered
def output(h: Array, w_transposed: Array, b: Array, u: Array) -> None:
    """The last layer, u = h·W + b. It has too few columns to fill a vector, so it works with Wᵀ."""
    h, values, u = rows(h), u.shape[1], rows(u)
    for o in range(u.shape[1]):
        for row in range(len(h)):
            total = h.dtype.type(0)
            for unit in range(h.shape[1]):
                total += h[row, unit] * w_transposed[o, unit]
            u[row, o] = total + b[o] if row < values else total


@compiled
def output_gradient(h: Array, u_bar: Array, points: int, w_bar_transposed: Array, b_bar: Array) -> None:
    """`linear_gradient` for Wᵀ. The reverse rule for h is `linear_reverse` as it stands."""
    matmul(w_bar_transposed, u_bar.T, h, True)
    for o in range(u_bar.shape[1]):
        for point in range(points):
            b_bar[o] += u_bar[point, o]
