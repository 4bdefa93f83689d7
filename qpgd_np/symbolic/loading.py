"""Reading a saved fit, together with its problem."""

from collections.abc import Callable, Mapping
from typing import Any

from qpgd_np.pinn.fit import Fit, load_fit
from qpgd_np.pinn.saving import Path
from qpgd_np.symbolic.problem import Problem


def load(path: Path, functions: Mapping[str, Callable[..., Any]] | None = None) -> Fit:
    """Return the fit that `Fit.save` or a checkpoint wrote.

    Python functions that were given to `known` are not in the file. Pass them again in `functions`, by name.
    """
    if functions is not None and not isinstance(functions, Mapping):
        raise TypeError(f"functions must map names to functions, as in {{'inlet': inlet}}, not {functions!r}.")

    def rebuild(description: Any) -> Problem:
        if description is None:
            raise ValueError(
                f"{path} holds a problem that was written by hand, and its code is not saved. Build the problem, and "
                "pass the file to `train` as its checkpoint."
            )
        return Problem.rebuild(description, functions)

    return load_fit(path, rebuild)
