"""A problem as plain data, and back. Expressions are trees of allowed nodes, so nothing in a file is ever run."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from qpgd_np.pinn.problem import Unknown
from qpgd_np.symbolic.draft import Draft
from qpgd_np.symbolic.forms import normal_derivative
from qpgd_np.symbolic.known import FunctionData, GridData, Known, known_function
from qpgd_np.symbolic.names import Names
from qpgd_np.symbolic.regions import PointSet, rebuild
from qpgd_np.symbolic.scales import FieldScale, Scales
from qpgd_np.symbolic.statements import Equation, Integral, Measurements, Periodic, Statement
from qpgd_np.symbolic.tree import from_tree, to_tree

KINDS = {kind.__name__: kind for kind in (Equation, Integral, Periodic, Measurements)}
NORMAL, KNOWN = "_normal_derivative", "_known_"  # a tree holds our own functions as fields with these names


def describe(
    statements: Mapping[str, Statement], drafts: Mapping[str, Draft], names: Names, scale: bool, scales: Scales
) -> dict[str, Any]:
    """Return what `restore` reads."""
    given = _given_data(statements)
    terms = {}
    for name, statement in statements.items():
        options = vars(statement) | _readings(drafts[name])
        kind = next(title for title, kind in KINDS.items() if isinstance(statement, kind))
        terms[name] = {"kind": kind, "options": {key: _encode(value, list(given)) for key, value in options.items()}}
    return {
        "terms": terms,
        "given": [
            {"name": name, "grid": list(data.grid), "values": data.values}
            if isinstance(data, GridData)
            else {"name": name, "term": term}
            for data, (name, term) in given.items()
        ],
        "unknowns": [(to_tree(names.meanings[name]), guess) for name, guess in names.guesses.items()],
        "field_guesses": [(to_tree(names.meanings[name](0)), guess) for name, guess in names.field_guesses.items()],
        "scale": scale,
        "scales": asdict(scales),
    }


def restore(
    description: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]]
) -> tuple[dict[str, Statement], dict[Any, float], bool, Scales]:
    """Return the terms, the unknowns, the `scale` flag and the scales."""
    wanted = {entry["name"]: entry["term"] for entry in description["given"] if "term" in entry}
    for name, term in wanted.items():
        if not callable(functions.get(name)):
            raise ValueError(
                f"Term {term!r} uses the Python function {name}, and functions are not saved. Pass it as "
                f"functions={{{name!r}: ...}}."
            )
    if extra := [name for name in functions if name not in wanted]:
        raise ValueError(f"The problem uses no function called {extra[0]!r}. It uses {list(wanted)}.")
    given = [
        FunctionData(entry["name"], functions[entry["name"]])
        if "term" in entry
        else GridData(entry["name"], entry["grid"], entry["values"])
        for entry in description["given"]
    ]
    terms = {
        name: KINDS[term["kind"]](**{key: _decode(value, given) for key, value in term["options"].items()})
        for name, term in description["terms"].items()
    }
    unknowns = {from_tree(tree): guess for tree, guess in [*description["unknowns"], *description["field_guesses"]]}
    saved = description["scales"]
    fields = {name: FieldScale(**options) for name, options in saved["fields"].items()}
    scales = Scales(fields, {name: Unknown(**options) for name, options in saved["unknowns"].items()}, saved["units"])
    return terms, unknowns, description["scale"], scales


def python_functions(statements: Mapping[str, Statement]) -> dict[str, Callable[..., Any]]:
    """Return the user's functions, under the names by which `restore` asks for them."""
    given = _given_data(statements)
    return {name: data.function for data, (name, _) in given.items() if isinstance(data, FunctionData)}


def _given_data(statements: Mapping[str, Statement]) -> dict[FunctionData | GridData, tuple[str, str]]:
    """Return a name for each piece of given data, and the first term that uses it. Namesakes are numbered."""
    given: dict[FunctionData | GridData, tuple[str, str]] = {}
    owners: dict[str, object] = {}
    for term, statement in statements.items():
        for expr in filter(lambda value: isinstance(value, sp.Basic), vars(statement).values()):
            for data in (node.data for node in sp.preorder_traversal(expr) if isinstance(node, Known)):
                owner, name, count = getattr(data, "function", data), data.name, 1
                while owners.setdefault(name, owner) is not owner:
                    name = f"{data.name}_{(count := count + 1)}"
                given.setdefault(data, (name, term))
    return given


def _readings(draft: Draft) -> dict[str, Any]:
    """The readings themselves are saved, since their file may move or change."""
    if draft.table is None:
        return {}
    table = dict(zip(map(str, draft.coordinates), draft.table.points.T, strict=True)) | {"value": draft.table.values}
    if draft.table.sigma is not None:
        table["sigma"] = draft.table.sigma
    titles = {key: f"column {'abcdefghijklmnopqrstuvwxyz'[k]}" for k, key in enumerate(table)}  # t and T stay apart
    return {"table": {titles[key]: column for key, column in table.items()}, "columns": titles}


def _encode(value: Any, given: list[FunctionData | GridData]) -> dict[str, Any]:
    if isinstance(value, PointSet):
        return {"points": value.describe()}
    if not isinstance(value, sp.Basic):
        plain = value is None or isinstance(value, int | dict | np.integer)
        return {"plain": value if plain else np.array(value, float) if np.ndim(value) else float(value)}

    def stand_in(call: sp.Function) -> sp.Expr:
        name = KNOWN + "_".join(map(str, (given.index(call.data), *call.axes))) if isinstance(call, Known) else NORMAL
        return sp.Function(name)(*call.args)

    return {"expr": to_tree(value.replace(lambda node: isinstance(node, Known | normal_derivative), stand_in))}


def _decode(value: Mapping[str, Any], given: list[Any]) -> Any:
    if isinstance(value.get("plain"), str):
        raise TypeError("an option is text, which could name another file")
    if "expr" not in value:
        return rebuild(value["points"]) if "points" in value else value["plain"]

    def ours(call: AppliedUndef) -> sp.Expr:
        if call.name == NORMAL:
            return normal_derivative(*call.args)
        index, *axes = map(int, call.name.removeprefix(KNOWN).split("_"))
        return known_function(given[index], tuple(axes))(*call.args)

    expr = from_tree(value["expr"])
    return expr.replace(lambda node: isinstance(node, AppliedUndef) and node.name.startswith((NORMAL, KNOWN)), ours)
