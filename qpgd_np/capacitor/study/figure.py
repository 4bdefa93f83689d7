"""The paired differences, drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from qpgd_np.capacitor.study.methods import baseline
from qpgd_np.capacitor.study.results import METRICS, Results

COLOURS = {"better": "C0", "worse": "C3", "undecided": "0.3"}
LINEAR, EDGE = 0.1, 1.2  # an axis is linear up to the one and logarithmic up to the other, so outliers hide nothing
TICKS = (-1, -0.1, -0.05, 0, 0.05, 0.1, 1)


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
    panels[0, 0].set_ylim(len(names) - 0.4, -0.5)
    key = [
        Patch(color="0.95", label="linear scale, logarithmic outside"),
        Line2D([], [], color="0.5", marker=".", linestyle="", label="one draw"),
        Line2D([], [], color="0.5", marker=">", linestyle="", label="off the scale"),
        Line2D([], [], color="0.3", linewidth=5, label="95% interval of the mean"),
        Line2D([], [], color="0.3", marker="|", label=f"the same, for all {results.family} at once"),
        *(Line2D([], [], color=COLOURS[verdict], linewidth=5, label=verdict) for verdict in ("better", "worse")),
    ]
    figure.legend(handles=key, loc="outside upper center", ncols=len(key), frameon=False, fontsize=9)
    return figure


def _panel(ax: Axes, results: Results, probes: int, metric: str) -> None:
    ax.set_xscale("symlog", linthresh=LINEAR, linscale=2)
    ax.axvspan(-LINEAR, LINEAR, color="0.95")
    ax.axvline(0, color="black", linewidth=0.8)
    for y, name in enumerate(results.compared):
        draws = results.scores(name, probes, metric) - results.scores(baseline(name) or name, probes, metric)
        difference = results.difference(name, probes, metric)
        colour = COLOURS[difference.verdict]
        for marker, shown in (".", np.abs(draws) <= EDGE), ("<", draws < -EDGE), (">", draws > EDGE):
            x = draws[shown].clip(-EDGE, EDGE)
            ax.plot(x, np.full(len(x), y + 0.3), marker, color="0.5", markersize=3, clip_on=False, in_layout=False)
        ax.plot(difference.interval(), [y, y], color=colour, linewidth=1, marker="|")
        ax.plot(difference.interval(joint=False), [y, y], color=colour, linewidth=5, solid_capstyle="butt")
    ax.set_xlim(-EDGE, EDGE)
    ax.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS], fontsize=8)
    ax.set_xlabel(f"difference in {METRICS[metric]}")


def _label(results: Results, name: str) -> str:
    failed = sum(results.difference(name, probes, "V0_error").failed for probes in results.plan.probes)
    return f"{name} − {baseline(name)}" + (f" ({failed} failed)" if failed else "")
