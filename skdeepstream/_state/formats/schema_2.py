"""The schema, from format 2 to format 3."""

from .tree import Tree


def migrated(state: Tree) -> Tree:
    """Format 2 read every time in UTC, and made a name's code from its surrounding spaces too."""
    if "_schema" not in state:
        return state
    schema = state["_schema"]
    new = {"clocks": [None] * len(schema["kinds"]), "padding": "", "on_trial": []}
    return state | {"_schema": schema | new}
