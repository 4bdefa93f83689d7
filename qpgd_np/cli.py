"""The `qpgd` command. It only parses: a job's modules load once the job is known, so `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See --help.\n")


def parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    top = _Parser(prog="qpgd", description="Train physics-informed neural networks by QP-based gradient descent.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    summary = "Train the paper's three models, print its Table 1 and draw its figures."
    capacitor = commands.add_parser("capacitor", help=summary, description=summary, allow_abbrev=False)
    capacitor.set_defaults(job="qpgd_np.capacitor.command")
    add = capacitor.add_argument
    add("--paper", action="store_true", help="the paper's full size, and its forward PINN: 1 to 2 hours on two cores")
    add("--seed", type=int, default=0, metavar="N", help="fixes the noise, the points and the weights (default 0)")
    add(
        "--probes",
        metavar="N|FILE",
        help="N random probes, or a table of x, y, value and optionally sigma (default: four fixed probes)",
    )
    add("--sigma", type=float, metavar="S", help="the readings' standard deviation in volts (default 0.1)")
    add("--steps", type=int, metavar="N", help="epochs for each model (default 4,800, or 40,000 with --paper)")
    add("--out", default="capacitor-results", metavar="DIR", help="for the table, figures and models (%(default)s)")
    add("--json", action="store_true", help="print the table as one JSON object, and nothing else")

    summary = "Repeat the paper's comparison over many draws of the noise, with every method."
    study = commands.add_parser("study", help=summary, description=summary, allow_abbrev=False)
    study.set_defaults(job="qpgd_np.capacitor.study.command")
    add = study.add_argument
    add("--paper", action="store_true", help="the paper's full size: a job for a large machine")
    add("--draws", type=int, metavar="N", help="draws of the noise, the points and the weights (default 20)")
    add("--seed", type=int, metavar="N", help="the first draw's seed (default 0)")
    add("--probes", type=int, nargs="+", metavar="N", help="numbers of probes (default 4 43)")
    add("--methods", nargs="+", metavar="NAME", help="such as 'qpgd c=1' or tanh, with their baselines (default: all)")
    add("--rates", type=float, nargs="+", metavar="R", help="the starting rates to tune over; one rate skips tuning")
    add("--steps", type=int, metavar="N", help="epochs of each Adam-based run (default 3,600, or 40,000 with --paper)")
    add("--workers", type=int, metavar="N", help="processes of one thread each (default and limit: one for each core)")
    add("--out", default="study-results", metavar="DIR", help="for the report and the finished runs (%(default)s)")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 1 if it failed, 2 for bad input, 130 after Ctrl-C."""
    arguments = parser().parse_args(argv)
    try:
        return int(import_module(arguments.job).run(arguments))
    except KeyboardInterrupt:
        print("qpgd: interrupted. The work is kept: run the same command to continue.", file=sys.stderr)
        return 130
    except OSError as error:
        print(f"qpgd: error: cannot use {error.filename or arguments.out}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except ValueError as error:
        print(f"qpgd: error: {error}", file=sys.stderr)
        return 2
