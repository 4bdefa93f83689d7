"""`qpgd capacitor`: train the models, print Table 1 and draw the figures."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

from qpgd_np.capacitor import comparison, probes, scores
from qpgd_np.capacitor.comparison import FORWARD, METHODS
from qpgd_np.capacitor.estimate import estimate_voltage
from qpgd_np.law.checks import require_count
from qpgd_np.pinn.archive import require_writable
from qpgd_np.pinn.fit import Fit
lazy from qpgd_np.capacitor import figures

SHOWN = "qpgd c=1"  # the model in the paper's figures
FILES = ("table.md", "training.png", "potential.png", "laplacian.png")
READING = """Least squares is the best that these readings allow.
The paper's models cannot follow the jump at the plate's corners, which pulls their V0 down.
docs/reproduction.md says why. Expect notes after a short run. For a number, use the estimate."""


def run(arguments: Namespace) -> int:
    """Do the job, and return the exit status: 1 if a model diverged. An inaccurate model is a result, with a note."""
    size, seed, out = comparison.PAPER if arguments.paper else comparison.REDUCED, arguments.seed, Path(arguments.out)
    require_count("--seed", seed, least=0)
    if arguments.steps is not None:
        require_count("--steps", arguments.steps)
        size = replace(size, steps=arguments.steps)
    data = _probes(arguments.probes, arguments.sigma, seed)
    models = out / "models"
    models.mkdir(parents=True, exist_ok=True)
    for path in models / "model.qpgd", *(out / name for name in FILES):
        require_writable(path)

    fits: dict[str, Fit] = {}
    progress = sys.stderr.isatty() or not arguments.json
    for name in [*METHODS, FORWARD] if arguments.paper else METHODS:
        if (kept := comparison.checkpoint_path(models, name, data, size, seed)).exists():
            _tell(f"{name}: continuing from {kept}")
        fit = fits[name] = comparison.train_model(name, data, size, rng=seed, folder=models, progress=progress)
        if fit.interrupted:
            raise KeyboardInterrupt
        if fit.run.stopped:
            _tell(f"{name}: {fit.message}")
            return 1

    rows = {name: scores.score(fit, 1.0 if name == FORWARD else data.reference) for name, fit in fits.items()}
    answer = estimate_voltage(data.points, data.readings, data.sigma, rng=seed)
    if answer.interrupted:
        raise KeyboardInterrupt
    fits["estimate"], rows["estimate"] = answer, scores.score(answer, data.reference, answer.std["V0"])
    rows["least squares"] = scores.least_squares_score(data)
    notes = [f"{name}: {fit.message}" for name, fit in fits.items() if not fit.success or fit.run.state.notes]
    report = f"{scores.table(rows)}\n\nErrors are against the exact field for V0 = {data.reference:.4g} V. {READING}"
    _write(out, "\n\n".join([report, *notes]), fits, data)
    if arguments.json:
        print(json.dumps({name: {k: v for k, v in asdict(row).items() if v is not None} for name, row in rows.items()}))
    else:
        print(f"{report}\nTable and figures are in {out}.\n", flush=True)
    for note in notes:
        _tell(note)
    return 0


def _probes(choice: str | None, sigma: float | None, seed: int) -> probes.Probes:
    if choice is None or choice.removeprefix("-").isdecimal():
        count = None if choice is None else int(choice)
        return probes.simulate(count, probes.PAPER_SIGMA if sigma is None else sigma, rng=seed)
    data = probes.read(choice, sigma)
    noise = f"σ = {data.sigma:g} V" if isinstance(data.sigma, float) else "σ from the file"
    _tell(f"{choice}: {len(data.points)} readings with {noise}; {data.dropped} rows without a reading dropped.")
    return data


def _write(out: Path, report: str, fits: dict[str, Fit], data: probes.Probes) -> None:
    table, training, potential, laplacian = (out / name for name in FILES)
    table.write_text(report + "\n", encoding="utf-8")
    figures.training({name: fits[name] for name in METHODS}).savefig(training, dpi=110)
    figures.potential(SHOWN, fits[SHOWN], data).savefig(potential, dpi=110)
    figures.laplacian(SHOWN, fits[SHOWN]).savefig(laplacian, dpi=110)


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
