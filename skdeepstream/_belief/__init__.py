"""Belief networks, and the two memories of the Adaptive DBN.

Learning never changes a network: it returns a new one. A chunk that fails halfway, for whatever
reason, therefore leaves the model as it was.

These terms are used throughout the package:

- A *code* is the value of one visible unit, between 0 and 1. A ``Coder`` turns rows into codes.
- The *knots* of a column are the quantiles that separate its bins: see ``steps``.
- A *memory* is the generative classifier that stands in for old rows, and a *lesson* is one update
  of it.
- A *student* is a memory together with its coder and its queued rows. After a drift there are two.
- *Dreams* are rows that a network has generated in order to be trained on.
- A class's *number* is its index in order of arrival.
"""
