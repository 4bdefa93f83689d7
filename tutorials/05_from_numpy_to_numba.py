# %% [markdown]
# # 5. From NumPy to a fast Numba kernel
#
# Nearly all of training is the sweeps of tutorials 3 and 4. Here you speed up the forward sweep one change at a time.
# After each change we check the answer, and only then look at the clock.
#
# Times depend on the machine and on what else it is doing, so trust your own printout over any rule of thumb. Where we
# can, we also count something that does not depend on luck: bytes, or instructions.

# %%
import math
import re
import timeit
import tracemalloc
from itertools import pairwise

import matplotlib.pyplot as plt
import numba
import numpy as np
from threadpoolctl import threadpool_limits

rng = np.random.default_rng(0)
sizes = [2, 64, 64, 64, 64, 1]  # the paper's network
layers = [(rng.normal(size=(m, n)) / np.sqrt(m), rng.uniform(-1, 1, n)) for m, n in pairwise(sizes)]
points = rng.uniform(-1, 1, (8192, 2))


def activate(jet):
    z, z_x, z_y, z_L = jet
    t = np.tanh(z)
    s1 = 1 - t * t
    s2 = -2 * t * s1
    return np.stack([t, s1 * z_x, s1 * z_y, s1 * z_L + s2 * (z_x * z_x + z_y * z_y)])


def linear(h, W, b):
    z = (h.reshape(-1, len(W)) @ W).reshape(4, -1, len(b))  # all four channels in one product
    z[0] += b
    return z


def laplacian(layers, points, activate):
    h = np.zeros((4, len(points), 2), points.dtype)
    h[0], h[1, :, 0], h[2, :, 1] = points, 1, 1
    for W, b in layers[:-1]:
        h = activate(linear(h, W, b))
    return linear(h, *layers[-1])[3, :, 0]


reference = laplacian(layers, points, activate)
times, megabytes = {}, {}


def best_time(function):
    """Return milliseconds on one core. Disturbances only ever add time, so take the least of a few runs."""
    with threadpool_limits(1):
        return 1000 * min(timeit.repeat(function, number=1, repeat=3))


def measure(name, function):
    error = np.abs(function() - reference).max() / np.abs(reference).max()  # this first call also compiles
    assert error < 1e-4, f"{name} is wrong by {error:.0e}"
    tracemalloc.start()
    function()
    megabytes[name] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times[name] = best_time(function)
    print(f"{name}: {times[name]:.1f} ms, {megabytes[name]:.1f} MB of new arrays at once, error {error:.0e}")


measure("NumPy", lambda: laplacian(layers, points, activate))

# %% [markdown]
# ## How fast could it be?
#
# A layer from $m$ to $n$ units does $2mn$ operations for each of 4 channels and $N$ points:
#
# $$\text{operations} = 4N \sum_\text{layers} 2mn .$$
#
# The activation adds only about 20 for each unit, against $4 \cdot 2 \cdot 64 = 512$. So the matrix products ought to
# take nearly all the time. Time them alone, in `float32` and on matrices small enough for the cache, to get a target.

# %%
operations = 4 * len(points) * sum(2 * m * n for m, n in pairwise(sizes))
A, B = np.ones((512, 64), np.float32), np.ones((64, 64), np.float32)
products = round(operations / (2 * 512 * 64 * 64))
target = best_time(lambda: [np.dot(A, B).shape for _ in range(products)])
print(f"{operations / 1e9:.2f} billion operations. As bare matrix products they take {target:.1f} ms.")

# %% [markdown]
# **Question.** One jet here has $4 \times 8192 \times 64$ numbers, which is 17 MB. A core's own cache holds about
# 1 MB. What is the processor doing for the rest of the time?
#
# ## Change 1: half the bytes
#
# `float32` halves the traffic to memory, and twice as many numbers fit in one of the processor's *vector*
# instructions. It keeps seven digits, and readings with 10% noise have one.

# %%
layers32 = [(W.astype(np.float32), b.astype(np.float32)) for W, b in layers]
points32 = points.astype(np.float32)
measure("float32", lambda: laplacian(layers32, points32, activate))
assert megabytes["float32"] < 0.6 * megabytes["NumPy"]

# %% [markdown]
# ## Change 2: tiles
#
# Points do not depend on each other. So take a *tile* of $T$ points through all the layers before starting on the
# next. A jet then takes
#
# $$4 \text{ channels} \times T \times 64 \text{ units} \times 4 \text{ bytes} = T \text{ kB},$$
#
# and can stay in the cache from one operation to the next.


# %%
def tiled(activate, tile=256):
    starts = range(0, len(points32), tile)
    return np.concatenate([laplacian(layers32, points32[start : start + tile], activate) for start in starts])


measure("tiles", lambda: tiled(activate))
assert megabytes["tiles"] < 0.1 * megabytes["float32"]

tiles = [8, 32, 128, 512, 2048, 8192]
_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
ax.semilogx(tiles, [best_time(lambda tile=tile: tiled(activate, tile)) for tile in tiles], "o-", base=2)
ax.set(xlabel="points in a tile", ylabel="time (ms)", ylim=0, title="The size of a tile")
plt.show()

# %% [markdown]
# **Question.** Large tiles overflow the cache. What makes very small ones slow? (A call to NumPy costs about a
# microsecond, whatever the size of the array.)
#
# ## Change 3: one loop for the activation
#
# Every `*` and `+` in `activate` is a pass over memory that makes a new array: fourteen of them, with `tanh` and
# `stack`. One loop could read each jet once, keep everything in registers, and write the result in its place. Python
# is far too slow for such a loop, so Numba compiles it. The matrix products stay with NumPy, whose BLAS library is
# already compiled.

# %%
compiled = numba.njit(error_model="numpy", fastmath={"contract"})  # no test for 1/0; a·b + c in one instruction
ONE, TWO = np.float32(1), np.float32(2)  # in Numba, a plain 1 or 2.0 would turn the arithmetic into float64


def fused(tanh):
    """Return the activation as one compiled loop around this tanh, and that loop."""

    @compiled
    def loop(z, z_x, z_y, z_L):
        for k in range(len(z)):
            t = tanh(z[k])
            s1 = ONE - t * t
            s2 = -TWO * t * s1
            z_L[k] = s1 * z_L[k] + s2 * (z_x[k] * z_x[k] + z_y[k] * z_y[k])
            z[k], z_x[k], z_y[k] = t, s1 * z_x[k], s1 * z_y[k]

    def activate(jet):
        loop(*jet.reshape(4, -1))
        return jet

    return activate, loop


first_activate, first_loop = fused(math.tanh)
measure("one loop", lambda: tiled(first_activate))

# %% [markdown]
# Compare that with the tiles. On most machines the compiled loop has gained nothing, or has even lost. To see why,
# look at what the compiler made of it.


# %%
def inspect(loop):
    code = loop.inspect_llvm(loop.signatures[0])
    calls = len(re.findall(r"call .*@(?:llvm\.)?tanh", code))
    vectors = re.findall(r"fmul [a-z ]*<(\d+) x float>", code)
    print(f"{calls} calls of tanh, {len(vectors)} vector multiplications, {max(map(int, vectors), default=1)} wide")


inspect(first_loop)

# %% [markdown]
# `math.tanh` is a call into the C library, which takes one number at a time. NumPy's `tanh` does 4 to 16 at once, and
# we gave that up.
#
# ## Change 4: a tanh made of arithmetic
#
# The compiler can put $+$, $\times$ and $\div$ into vectors, so build tanh from those. Near zero, a continued fraction
# is very accurate:
#
# $$\tanh u \approx \cfrac{u}{1 + \cfrac{u^2}{3 + \cfrac{u^2}{5 + \cfrac{u^2}{7 + u^2/9}}}}
#   = \frac{u\,(945 + 105u^2 + u^4)}{945 + 420u^2 + 15u^4} = \frac pq .$$
#
# Use it at $u = z/4$, and double the argument twice with $\tanh 2u = 2pq/(p^2 + q^2)$. Beyond $|z| = 9$, tanh is
# $\pm 1$ to seven digits.

# %%
LIMIT, QUARTER, C945, C420, C105, C15 = np.float32([9, 0.25, 945, 420, 105, 15])


def fraction(z, doublings=2):
    u = z / 2**doublings
    p, q = u * (945 + 105 * u**2 + u**4), 945 + 420 * u**2 + 15 * u**4
    for _ in range(doublings):
        p, q = 2 * p * q, p * p + q * q
    return p / q


@compiled
def fast_tanh(z):
    """`fraction` for one float32."""
    u = QUARTER * min(max(z, -LIMIT), LIMIT)
    square = u * u
    p, q = u * (C945 + square * (C105 + square)), C945 + square * (C420 + square * C15)
    p, q = TWO * p * q, p * p + q * q
    return TWO * p * q / (p * p + q * q)


print(f"tanh 1 = {math.tanh(1):.7f}, and ours is {fast_tanh(ONE):.7f}")
z = np.linspace(0.05, 9, 300)
_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
for doublings in 0, 1, 2:
    ax.semilogy(z, np.abs(fraction(z, doublings) - np.tanh(z)), label=f"doublings: {doublings}")
ax.axhline(np.finfo(np.float32).eps, color="black", linestyle=":", label="rounding in float32")
ax.set(xlabel="z", ylabel="error of tanh z", ylim=(1e-15, 1), title="The continued fraction")
ax.legend(loc="lower right", ncols=2)
plt.show()

second_activate, second_loop = fused(fast_tanh)
measure("vector tanh", lambda: tiled(second_activate))
inspect(second_loop)

# %% [markdown]
# The calls are gone, and the loop runs on vectors.
#
# **Question.** Why would a third doubling gain nothing?
#
# ## The library does the same
#
# `qpgd_np/network/` goes two steps further. The loop over tiles and layers is compiled too (`sweeps.py`), with its own
# matrix product (`matmul.py`), so no call costs a microsecond and no array is made on the way. And in training,
# threads share the points. Its `forward` also does more work than ours: it writes the tape for the reverse sweep.

# %%
import qpgd_np as qp
from qpgd_np.network import channels
from qpgd_np.network.mlp import Network

network = Network(qp.MLP(hidden=(64, 64, 64, 64), activation="tanh", dtype="float32"), inputs=2)
weights = network.pack(np.concatenate([part.ravel() for layer in layers for part in layer]))
tape = network.tape(channels.laplacian(2), 256)
chunks = np.split(points, len(points) // 256)
measure("library", lambda: np.concatenate([network.forward(weights, tape, chunk)[0, 3] for chunk in chunks]))

_, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
ax.bar_label(ax.barh(list(times), list(times.values())), fmt="%.1f", padding=3)
ax.axvline(target, color="black", linestyle=":", label="NumPy's matrix products alone")
ax.set(xlabel="time on one core (ms)", title=f"∇²φ at {len(points):,} points", xlim=(0, 1.12 * max(times.values())))
ax.invert_yaxis()
ax.legend(loc="lower right")
plt.show()

# %% [markdown]
# **Question.** Which change gained most on your machine? Suppose that the activation cost nothing at all: how much
# would be left to gain?
#
# ## Exercises
#
# Try each before you read the cell below it. To check your own answer, put it in place of ours and keep the `assert`.
#
# **Exercise 1.** Write the reverse rule of tutorial 4 as one compiled loop that turns $\bar h$ into $\bar z$ in place.
# Read all four channels of $\bar h$ before you overwrite any.


# %%
@compiled
def reverse_loop(z, bar):
    for k in range(z.shape[1]):
        z_x, z_y, z_L, t = z[1, k], z[2, k], z[3, k], fast_tanh(z[0, k])
        h, h_x, h_y, h_L = bar[0, k], bar[1, k], bar[2, k], bar[3, k]
        s1 = ONE - t * t
        s2 = -TWO * t * s1
        s3 = -TWO * (s1 * s1 + t * s2)
        bar[0, k] = s1 * h + s2 * (z_x * h_x + z_y * h_y + z_L * h_L) + s3 * (z_x * z_x + z_y * z_y) * h_L
        bar[1, k] = s1 * h_x + TWO * s2 * z_x * h_L
        bar[2, k] = s1 * h_y + TWO * s2 * z_y * h_L
        bar[3, k] = s1 * h_L


jet, h_bar = rng.normal(size=(2, 4, 100))
z_bar = h_bar.astype(np.float32)
reverse_loop(jet.astype(np.float32), z_bar)

nudges = 1e-6 * np.eye(4)[:, :, None]
by_nudging = [np.sum(h_bar * (activate(jet + step) - activate(jet - step)), axis=0) / 2e-6 for step in nudges]
assert np.allclose(z_bar, by_nudging, atol=1e-4)

# %% [markdown]
# **Exercise 2.** What type does Numba give to `2 * z` for a `float32` z? And NumPy? Vectors of that type hold half as
# many numbers, which is why we wrote `TWO`.

# %%
in_numba, in_numpy = "float64", "float32"

double = numba.njit(lambda z: 2 * z)
double(ONE)
assert str(double.nopython_signatures[0].return_type) == in_numba
assert (2 * ONE).dtype == in_numpy

# %% [markdown]
# **Exercise 3.** Write the sigmoid $1/(1 + e^{-z})$ with no call into the C library, to within $10^{-6}$.


# %%
def fast_sigmoid(z):
    return (ONE + fast_tanh(z / TWO)) / TWO


assert all(abs(fast_sigmoid(z) - 1 / (1 + math.exp(-z))) < 1e-6 for z in np.linspace(-30, 30, 601, dtype=np.float32))

# %% [markdown]
# The gradients are now cheap. Tutorial 6 is about what to do with them.
