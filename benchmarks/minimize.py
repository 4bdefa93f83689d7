"""Time `qp.minimize` beside SLSQP and trust-constr, to a KKT residual of 1e-6.

    python benchmarks/minimize.py [--seconds 4] [--gigabytes 2] [--sizes 10 100 1000 10000 100000]

Every solver gets exact gradients and runs in a process of its own, capped in time and memory. One judge, outside
the timed region, finds the multipliers of each iterate by least squares and stops the run at the first that passes.
trust-constr runs twice, with its quasi-Newton default and with exact sparse Hessians, which the others do not get.
"""

import argparse
import multiprocessing
import resource
import signal
import time
import tracemalloc
import warnings
from multiprocessing.connection import Connection

import numpy as np
from scipy import optimize, sparse

import qpgd_np as qp

TARGET = 1e-6
SOLVERS = ["qp.minimize", "SLSQP", "trust-constr", "trust-constr + Hessians"]
CASES = [(1, 1e2), (10, 1e2), (10, 1e5)]  # constraints, and the condition number of the objective's quadratic part


class Problem:
    """A quadratic plus a log-cosh chain, over m ellipsoids that hold the origin and leave out the free minimum."""

    def __init__(self, n: int, m: int, condition: float) -> None:
        rng = np.random.default_rng(0)
        self.d, self.p = rng.permutation(np.geomspace(1 / condition, 1, n)), rng.normal(size=n) * 2
        self.w, self.q = rng.uniform(0.5, 1.5, (m, n)) / n**0.5, rng.normal(size=(m, n)) * 0.3
        self.w *= self.d
        self.wq, self.room = self.w * self.q, self.w.sum(axis=1) * 0.5
        self.difference = sparse.diags([-1.0, 1.0], [0, 1], shape=(n - 1, n), format="csr")
        self.link = np.minimum(self.d[1:], self.d[:-1])

    def f(self, x):
        return self.d @ (x - self.p) ** 2 / 2 + self.link @ np.logaddexp(np.diff(x), -np.diff(x))

    def grad(self, x):
        return self.d * (x - self.p) - np.diff(self.link * np.tanh(np.diff(x)), prepend=0, append=0)

    def hess(self, x):
        bend = sparse.diags(self.link * (1 - np.tanh(np.diff(x)) ** 2))
        return sparse.diags(self.d) + self.difference.T @ bend @ self.difference

    def g(self, x):
        return self.w @ x**2 / 2 - self.wq @ x - self.room

    def jac(self, x):
        return self.w * x - self.wq

    def kkt_residual(self, x) -> float:
        """The largest of stationarity, violation and complementarity, at the best multipliers for x."""
        g, J, a = self.g(x), self.jac(x), self.grad(x)
        if g.max() > TARGET:
            return g.max()
        R = np.linalg.cholesky(J @ J.T + np.diag(g**2 + 1e-14)).T
        lam = optimize.nnls(R, np.linalg.solve(R.T, -J @ a))[0]
        return max(np.abs(a + lam @ J).max(), g.max(), np.abs(lam * g).max())


def solve(solver: str, problem: Problem, callback, maxiter: int = 10**6):
    x0, exact = np.zeros(problem.d.size), solver.endswith("Hessians")
    curvature = {"hess": lambda x, v: sparse.diags(v @ problem.w)} if exact else {}
    constraint = optimize.NonlinearConstraint(problem.g, -np.inf, 0, jac=problem.jac, **curvature)
    method, options = {"qp.minimize": (qp.minimize, {"tol": 1e-14}), "SLSQP": ("SLSQP", {"ftol": 1e-16})}.get(
        solver, ("trust-constr", {"gtol": 0, "xtol": 1e-16, "barrier_tol": 1e-14})
    )
    return optimize.minimize(
        problem.f,
        x0,
        jac=problem.grad,
        hess=problem.hess if exact else None,
        constraints=constraint,
        method=method,
        callback=callback,
        options=options | {"maxiter": maxiter},
    )


def race(solver: str, problem: Problem, seconds: float) -> tuple[float, int] | str:
    """Return the solver's own time and its steps to the target, or why it did not get there."""
    spent, steps, best = 0.0, 0, np.inf

    def judge(intermediate_result):
        nonlocal spent, steps, best, since
        spent, steps = spent + time.perf_counter() - since, steps + 1
        best = min(best, problem.kkt_residual(getattr(intermediate_result, "x", intermediate_result)))
        if best <= TARGET or spent > seconds:
            raise StopIteration
        signal.setitimer(signal.ITIMER_REAL, seconds - spent + 0.2)  # ends the process, even inside compiled code
        since = time.perf_counter()

    signal.setitimer(signal.ITIMER_REAL, seconds)
    since = time.perf_counter()
    solve(solver, problem, judge)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if spent > seconds:
        return "time"
    return (spent, steps) if best <= TARGET else f"stops at {best:.0e}"


def child(pipe: Connection, solver: str, case: tuple, seconds: float, gigabytes: float) -> None:
    warnings.simplefilter("ignore")
    solve(solver, Problem(5, 2, 10), None, maxiter=3)  # imports are not timed
    problem = Problem(*case)
    resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9),) * 2)
    try:
        result = race(solver, problem, seconds)
        if not isinstance(result, str) and result[0] < 0.2:
            result = min(result, *(race(solver, problem, seconds) for _ in range(2)))
    except MemoryError:
        result = "memory"
    pipe.send(result)


def measure(solver: str, case: tuple, seconds: float, gigabytes: float) -> tuple[float, int] | str:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child, args=(sender, solver, case, seconds, gigabytes))
    process.start()
    process.join()
    if receiver.poll():
        return receiver.recv()
    return "time" if process.exitcode == -signal.SIGALRM else f"crashed ({process.exitcode})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1_000, 10_000, 100_000])
    args = parser.parse_args()
    solve("qp.minimize", Problem(5, 2, 10), None, maxiter=3)
    print("| Constraints | Condition | Variables |", " | ".join(SOLVERS), "| Best peer ÷ ours |\n" + "|---" * 8 + "|")
    for m, condition in CASES:
        for n in args.sizes:
            results = [measure(solver, (n, m, condition), args.seconds, args.gigabytes) for solver in SOLVERS]
            cells = [r if isinstance(r, str) else f"{r[0] * 1e3:,.1f} ms ({r[1]})" for r in results]
            ours, *peers = (np.inf if isinstance(r, str) else r[0] for r in results)
            ratio = f"{min(peers) / ours:.2g}" if min(peers) < np.inf else "–"
            print(f"| {m} | {condition:,.0f} | {n:,} |", " | ".join(cells), f"| {ratio} |", flush=True)

    print("\n| Variables, 10 constraints | ms per step | Peak MB |\n|---|---|---|")
    for n in args.sizes:
        problem, start = Problem(n, 10, 1e5), time.perf_counter()
        per_step = 1 / solve("qp.minimize", problem, None, maxiter=30).nit * (time.perf_counter() - start)
        tracemalloc.start()
        solve("qp.minimize", problem, None, maxiter=30)
        print(f"| {n:,} | {per_step * 1e3:.2f} | {tracemalloc.get_traced_memory()[1] / 1e6:.2f} |")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
