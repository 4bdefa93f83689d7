"""`qpgd study`: run the study, print its report and draw its figure."""

import sys
from argparse import Namespace
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numba

from qpgd_np.capacitor.study import plan as plans
from qpgd_np.capacitor.study import report
from qpgd_np.capacitor.study.pool import local_pool
from qpgd_np.capacitor.study.runner import run_study
from qpgd_np.law.checks import require_count
from qpgd_np.pinn.atomic import require_writable
lazy from qpgd_np.capacitor.study.figure import differences

FILES = ("report.md", "runs.csv", "differences.png")


def run(arguments: Namespace) -> int:
    """Do the job, and return the exit status. A run that diverged is a result of the study, and is in its report."""
    plan, out = _plan(arguments), Path(arguments.out)
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS
    workers = cores if arguments.workers is None else arguments.workers
    require_count("--workers", workers)
    out.mkdir(parents=True, exist_ok=True)
    text_path, csv_path, figure_path = (require_writable(out / name) for name in FILES)
    try:
        with local_pool(min(workers, cores)) if workers > 1 else nullcontext() as executor:
            results = run_study(plan, out / "runs", executor=executor, progress=sys.stderr.isatty())
    except BrokenExecutor:
        advice = "The finished runs are kept: run the same command to continue, perhaps with fewer --workers."
        print(f"qpgd: error: a worker was killed. {advice}", file=sys.stderr)
        return 1

    text = report.markdown(results)
    text_path.write_text(text, encoding="utf-8")
    csv_path.write_text(report.runs_csv(results), encoding="utf-8")
    differences(results).savefig(figure_path, dpi=100)
    print(f"{text}\nThis report, its figure and a table of all runs are in {out}.")
    return 0


def _plan(arguments: Namespace) -> plans.Plan:
    plan = plans.PAPER if arguments.paper else plans.REDUCED
    given = {name: getattr(arguments, name) for name in ("methods", "probes", "draws", "seed", "rates")}
    if arguments.steps is not None:
        given["size"] = replace(plan.size, steps=arguments.steps)
    return replace(plan, **{name: value for name, value in given.items() if value is not None})
