"""How a model is held: parts, their axes, undoing a change, and saved formats."""
