"""Laplace's equation on a square with four holes, against a finite-element solution.

    python benchmarks/estimate/four_holes.py poisson1_cg_data.dat

The file is from github.com/i207M/PINNacle. It has u = 1 on the square [-0.5, 0.5]² and u = 0 on four circles.
"""

import argparse
import time
from itertools import product

import numpy as np
import sympy as sp

import qpgd_np as qp

CENTRES, RADIUS = list(product((-0.3, 0.3), repeat=2)), 0.1


def four_holes() -> qp.Problem:
    x, y = sp.symbols("x y")
    u, square = sp.Function("u")(x, y), qp.Region({x: (-0.5, 0.5), y: (-0.5, 0.5)})
    a, b, c, d = (qp.Ball({x: centre[0], y: centre[1]}, RADIUS) for centre in CENTRES)
    return qp.Problem(
        {
            "laplace": qp.Equation(u.diff(x, 2) + u.diff(y, 2), square - a - b - c - d),
            "square": qp.Equation(u - 1, square.boundary),
            "holes": qp.Equation(u, (a | b | c | d).boundary),
        }
    )


def series(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a classical solution by harmonic series about each hole, and its largest error on the boundary."""

    def functions(z: np.ndarray) -> np.ndarray:
        holes = [(z[:, None] - complex(*centre)) / RADIUS for centre in CENTRES]
        # Each hole has mirror images in the two nearest walls, and in the corner between them.
        images = [(z[:, None] - complex(p, q)) / RADIUS for p, q in product((-0.7, -0.3, 0.3, 0.7), repeat=2)]
        powers = np.hstack([(z[:, None] / 0.7) ** np.arange(30), *(w ** -np.arange(1, 11) for w in images)])
        return np.hstack([powers.real, powers.imag, np.log(np.abs(np.hstack(holes + images)))])

    side, ring = np.linspace(-0.5, 0.5, 300) + 0.5j, RADIUS * np.exp(2j * np.pi * np.arange(150) / 150)
    edge = np.concatenate([*(side * 1j**k for k in range(4)), *(ring + complex(*centre) for centre in CENTRES)])
    values = (np.arange(len(edge)) < 4 * len(side)).astype(float)
    coefficients = np.linalg.lstsq(functions(edge), values, rcond=1e-13)[0]
    return functions(points @ [1, 1j]) @ coefficients, np.abs(functions(edge) @ coefficients - values).max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    table = np.loadtxt(arguments.file, comments="%", encoding="utf-8")
    began = time.perf_counter()
    fit = qp.train(four_holes(), rng=arguments.seed)
    print(fit, f"{time.perf_counter() - began:.1f} s", sep="\n")
    ours, (classical, bound) = fit.predict("u", x=table[:, 0], y=table[:, 1]), series(table[:, :2])
    for label, a, b in ("ours to the file", ours, table[:, 2]), ("ours to the series", ours, classical):
        print(f"Relative L2 distance, {label}: {np.linalg.norm(a - b) / np.linalg.norm(b):.1e}")
    print(f"The series is within {bound:.0e} of the boundary values.")
