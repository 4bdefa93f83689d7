"""A study's results as Markdown tables, and every run as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields

import numpy as np

from qpgd_np.capacitor.study.methods import VARIANTS
from qpgd_np.capacitor.study.paired import Difference
from qpgd_np.capacitor.study.results import METRICS, Results, tuning_score
from qpgd_np.capacitor.study.trial import STATUSES, Outcome

LEGEND = (
    f"Each method minus naive on the same draw, except that {', '.join(VARIANTS)} are minus qpgd c=1. Below zero is "
    "better. Each cell has the mean, its 95% interval, and the draws won-lost. The intervals are widened to hold for "
    "all {family} differences at once. A failed run loses its draw and is left out of the mean, and its side is never "
    "called better."
)


def markdown(results: Results) -> str:
    """Return the whole report."""
    plan = results.plan
    parts = [f"# {plan.draws} draws, from seed {plan.seed}"]
    if results.tuning:
        parts += ["## Tuning: mean field error (V) for each starting rate", tuning_table(results)]
    for probes in plan.probes:
        parts += [f"## {probes} probes: means", means_table(results, probes)]
        parts += [f"## {probes} probes: paired differences", differences_table(results, probes)]
    return "\n\n".join([*parts, LEGEND.format(family=results.family)]) + "\n"


def tuning_table(results: Results) -> str:
    """Tabulate what each rate scored on the tuning draws. The chosen one is bold."""

    def cell(name: str, rate: float) -> str:
        failed, error = tuning_score(results.tuning, name, rate)
        text = f"{error:.4f}" + (f" ({failed} failed)" if failed else "")
        return f"**{text}**" if rate == results.rates[name] else text

    grid = results.plan.rates
    return _table(["method", *map(str, grid)], ([name, *(cell(name, rate) for rate in grid)] for name in results.rates))


def means_table(results: Results, probes: int) -> str:
    """Tabulate each method's mean scores, and how its runs ended."""

    def row(name: str) -> list[str]:
        statuses = [outcome.status for outcome in results.outcomes(name, probes)]
        columns = [results.scores(name, probes, metric) for metric in ("V0", *METRICS)]
        means = ["none" if np.isnan(column).all() else _number(float(np.nanmean(column))) for column in columns]
        return [name, *means, ", ".join(f"{statuses.count(s)} {s}" for s in STATUSES if s in statuses)]

    return _table(["method", "V0 (V)", *METRICS.values(), "runs"], map(row, results.plan.methods))


def differences_table(results: Results, probes: int) -> str:
    """Tabulate each method's differences from its baseline."""
    rows = ([name, *(_cell(results.difference(name, probes, m)) for m in METRICS)] for name in results.compared)
    return _table(["method", *METRICS.values()], rows)


def runs_csv(results: Results) -> str:
    """Return one line for each run, tuning included."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["stage", "method", "probes", "seed", "rate", *(column.name for column in fields(Outcome))])
    for stage, runs in ("tuning", results.tuning), ("draw", results.runs):
        writer.writerows([stage, t.method, t.probes, t.seed, t.rate, *astuple(runs[t])] for t in runs)
    return text.getvalue()


def _cell(difference: Difference) -> str:
    record = f"{difference.wins}-{difference.losses}"
    if difference.pairs < 2:
        return f"too few finished runs, {record}"
    margin = difference.interval()[1] - difference.mean
    text = f"{'+' * (difference.mean > 0)}{_number(difference.mean)} ± {_number(margin)}, {record}"
    return text if difference.verdict == "undecided" else f"{text}, **{difference.verdict}**"


def _number(value: float) -> str:
    return f"{value:.4f}" if abs(value) < 10 else f"{value:.3g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in cells)
