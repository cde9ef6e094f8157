"""Rewriting the parts of a saved state."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Tree: TypeAlias = dict[str, Any]


def part(kind: str, **attributes: Any) -> Tree:
    return {"__kind__": kind} | attributes


def picked(tree: Tree, *names: str) -> Tree:
    return {name: tree[name] for name in names}


def without(tree: Tree, *names: str) -> Tree:
    return {name: value for name, value in tree.items() if name not in names}


def renamed(tree: Tree, **new_names: str) -> Tree:
    return {new_names.get(name, name): value for name, value in tree.items()}


def rewritten(value: Any, by_kind: Mapping[str, Callable[[Tree], Any]]) -> Any:
    """``value``, with each part passed through the function for its kind, innermost first."""
    if type(value) in (list, tuple):
        return type(value)(rewritten(item, by_kind) for item in value)
    if type(value) is not dict:
        return value
    tree = {name: rewritten(item, by_kind) for name, item in value.items()}
    rewrite = by_kind.get(tree.get("__kind__", ""))
    return rewrite(tree) if rewrite else tree
