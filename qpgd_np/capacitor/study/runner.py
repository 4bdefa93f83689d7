"""Running a study: first the tuning draws, then the reported ones."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing
from itertools import product

from tqdm import tqdm

from qpgd_np.capacitor import geometry
from qpgd_np.capacitor.probes import simulate
from qpgd_np.capacitor.study.methods import ADAM_BASED, GAUSS_NEWTON
from qpgd_np.capacitor.study.plan import REDUCED, Plan
from qpgd_np.capacitor.study.results import Results, Runs, tuning_score
from qpgd_np.capacitor.study.store import Store
from qpgd_np.capacitor.study.trial import Outcome, Trial, perform
from qpgd_np.pinn.atomic import PathLike


def run_study(
    plan: Plan = REDUCED, folder: PathLike | None = None, *, executor: Executor | None = None, progress: bool = False
) -> Results:
    """Give every method of the plan the same draws and the same tuning.

    Parameters
    ----------
    folder
        Keeps each run as it finishes. Runs that are already there are not repeated.
    executor
        Any `concurrent.futures.Executor`, such as a process pool or Dask's `client.get_executor()`. Its workers
        need this package but not the folder. By default the runs take turns in this process.
    progress
        Whether to show a progress bar.
    """
    if not isinstance(plan, Plan):
        raise TypeError(f"plan must be a Plan, such as Plan(draws=20), not {plan!r}.")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(f"executor must be an Executor, such as a Dask client's get_executor(), not {executor!r}.")
    store = None if folder is None else Store(folder)
    tuned = [name for name in plan.methods if name in ADAM_BASED]

    grid = trials(plan, list(product(tuned, plan.rates)), plan.tuning_seeds)
    tuning = complete(grid, store, executor, "tuning" if progress else "")
    rates = {name: min(plan.rates, key=lambda rate: tuning_score(tuning, name, rate)) for name in tuned}

    chosen = trials(plan, [(name, rates.get(name)) for name in plan.methods], plan.seeds)
    return Results(plan, rates, tuning, complete(chosen, store, executor, "draws" if progress else ""))


def trials(plan: Plan, entrants: Sequence[tuple[str, float | None]], seeds: range) -> list[Trial]:
    """Return a trial for each method and rate on each draw."""
    sizes = dict.fromkeys(ADAM_BASED, plan.size) | {GAUSS_NEWTON: plan.newton_size}
    found = []
    for seed, count in product(seeds, plan.probes):
        data = simulate(None if count == len(geometry.FIXED_PROBES) else count, rng=seed)
        found += [Trial(name, count, seed, sizes.get(name), rate, data) for name, rate in entrants]
    return found


def complete(wanted: Sequence[Trial], store: Store | None, executor: Executor | None, label: str) -> Runs:
    """Return every trial's outcome, in the given order: from the store, or else by doing it."""
    done = {trial: outcome for trial in wanted if store and (outcome := store.get(trial))}
    missing = [trial for trial in wanted if trial not in done]
    bar = tqdm(desc=label, total=len(wanted), initial=len(done), unit="run", disable=not (label and wanted))
    with bar, closing(_as_they_finish(missing, executor)) as finished:
        for trial, outcome in finished:
            if store:
                store.put(trial, outcome)
            done[trial] = outcome
            bar.update()
    return {trial: done[trial] for trial in wanted}


def _as_they_finish(missing: Sequence[Trial], executor: Executor | None) -> Generator[tuple[Trial, Outcome]]:
    if executor is None:
        yield from ((trial, perform(trial)) for trial in missing)
        return
    futures = {}
    try:
        for trial in missing:
            futures[executor.submit(perform, trial)] = trial
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()
