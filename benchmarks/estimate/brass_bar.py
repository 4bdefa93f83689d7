"""The diffusivity of brass from a real lab log, by Ångström's method.

    python benchmarks/estimate/brass_bar.py data.csv [--cut]

The log is data.csv of github.com/Richlyannointed/Angstrom-Bar. One end of a long bar is heated with a period of
800 s. Thermocouple Q is at x = 0 and P at x = 60 mm, and the two differ by an unknown offset. Nothing is said of the
heater: Q's readings are all that is known of that end.
"""

import argparse
import time

import sympy as sp

import qpgd_np as qp
from qpgd_np.pinn.table import read_table

PERIOD, SETTLED, SPACING, LENGTH, ROOM = 800, 3200, 60, 500, 22


def brass_bar(path: str, cut: bool) -> qp.Problem:
    """With `cut`, the bar ends at the two sensors, and then any diffusivity fits."""
    x, t, offset = sp.symbols("x t offset")
    D, mu = sp.symbols("D mu", positive=True)
    T = sp.Function("T")(x, t)
    bar = qp.Region({x: (0, SPACING if cut else LENGTH), t: (0, PERIOD)})
    terms = {
        "heat": qp.Equation(T.diff(t) - D * T.diff(x, 2) + mu * (T - ROOM), bar),
        "cycle": qp.Periodic(T, bar, t),
    }
    if not cut:
        terms["far end"] = qp.Equation(T - ROOM, bar.upper(x))
    for sensor, place, reading in ("Q", 0, T), ("P", SPACING, T + offset):
        log = read_table(path, ["t"], columns={"t": "Time", "value": f"Temp {sensor}"})
        late = log.points[:, 0] > SETTLED
        table = {"t": log.points[late, 0] % PERIOD, "value": log.values[late]}
        terms[sensor] = qp.Measurements(reading, table, columns={x: place})
    return qp.Problem(terms, {D: 20, mu: 1e-3, offset: 0})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--cut", action="store_true", help="end the bar at the two sensors")
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    began = time.perf_counter()
    print(qp.estimate(brass_bar(arguments.file, arguments.cut), rng=arguments.seed))
    print(f"{time.perf_counter() - began:.1f} s")
