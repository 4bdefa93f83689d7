"""The paired differences, drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qpgd_np.capacitor.study.methods import baseline
from qpgd_np.capacitor.study.results import METRICS, Results

COLOURS = {"better": "C0", "worse": "C3", "undecided": "0.3"}
LINEAR = 0.01  # the axis is linear up to here and logarithmic beyond, so that a diverged run hides nothing


def differences(results: Results) -> Figure:
    """Draw a row of panels for each number of probes, and a column for each metric."""
    counts, names = results.plan.probes, results.compared
    figure = Figure(figsize=(13, 0.5 + len(counts) * (1 + 0.22 * len(names))), layout="constrained")
    panels = figure.subplots(len(counts), len(METRICS), sharey=True, squeeze=False)
    for row, probes in zip(panels, counts, strict=True):
        for ax, metric in zip(row, METRICS, strict=True):
            _panel(ax, results, probes, metric)
        row[0].set_ylabel(f"{probes} probes", fontweight="bold")
    panels[0, 0].set_yticks(range(len(names)), [_label(results, name) for name in names])
    panels[0, 0].set_ylim(len(names) - 0.5, -0.5)
    key = [
        Line2D([], [], color="0.6", marker=".", linestyle="", label="one draw"),
        Line2D([], [], color="0.3", linewidth=5, label="95% interval of the mean"),
        Line2D([], [], color="0.3", marker="|", label=f"the same, for all {results.family} at once"),
        *(Line2D([], [], color=COLOURS[verdict], linewidth=5, label=verdict) for verdict in ("better", "worse")),
    ]
    figure.legend(handles=key, loc="outside upper center", ncols=len(key), frameon=False)
    return figure


def _panel(ax: Axes, results: Results, probes: int, metric: str) -> None:
    ax.set_xscale("symlog", linthresh=LINEAR)
    ax.axvline(0, color="black", linewidth=0.8)
    for y, name in enumerate(results.compared):
        draws = results.scores(name, probes, metric) - results.scores(baseline(name) or name, probes, metric)
        difference = results.difference(name, probes, metric)
        colour = COLOURS[difference.verdict]
        ax.plot(draws, np.full(len(draws), y + 0.3), ".", color="0.6", markersize=3)
        ax.plot(difference.interval(), [y, y], color=colour, linewidth=1, marker="|")
        ax.plot(difference.interval(joint=False), [y, y], color=colour, linewidth=5, solid_capstyle="butt")
    ax.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
    ax.tick_params(labelsize=9)
    ax.set_xlabel(f"difference in {METRICS[metric]}")


def _label(results: Results, name: str) -> str:
    failed = sum(results.difference(name, probes, "V0_error").failed for probes in results.plan.probes)
    return f"{name} − {baseline(name)}" + (f" ({failed} failed)" if failed else "")
