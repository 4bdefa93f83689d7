"""Print the race's table, and plot error against time, from the recorded runs of both sides.

python benchmarks/race/report.py docs/figures/race.png
"""

import argparse
import json

import cases
import matplotlib.pyplot as plt
import numpy as np
from our_side import RESULTS, TARGETS, time_to

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure")
    arguments = parser.parse_args()
    figure, axes = plt.subplots(2, 2, figsize=(8, 5.6), sharex=True, layout="constrained")
    for ax, (name, build) in zip(axes.flat, cases.CASES.items(), strict=True):
        theirs, ours = (json.loads((RESULTS / f"{side}-{name}.json").read_text()) for side in ("deepxde", "ours"))
        best, when = min(zip(theirs["error"], theirs["seconds"], strict=True))
        reached = np.median([time_to(run, best) for run in ours])
        final, total = [run["error"][-1] for run in ours], [run["total"] for run in ours]
        print(f"{name}: DeepXDE {best:.1e} at {when:.0f} s, which we reach at {reached:.2f} s: {when / reached:.0f}×")
        print(f"  we end at {np.median(final):.1e} (worst {max(final):.1e}) after {np.median(total):.1f} s")
        if name in TARGETS:
            print(f"  below {TARGETS[name]:.0e} from {np.median([time_to(run, TARGETS[name]) for run in ours]):.1f} s")
        ax.loglog(theirs["seconds"], theirs["error"], color="C1", label="DeepXDE: Adam, then L-BFGS")
        for run in ours:
            label = f"qpgd_np, {len(ours)} seeds" if run is ours[0] else None
            ax.loglog(run["seconds"], run["error"], color="C0", linewidth=0.8, label=label)
        ax.axhline(best, color="C1", linestyle=":", linewidth=0.8)
        ax.set(title=build().title, ylabel=theirs["measure"], xlim=(0.05, 400))
    for ax in axes[-1]:
        ax.set_xlabel("time (s)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(arguments.figure, dpi=90)
