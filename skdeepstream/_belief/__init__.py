"""Belief networks, and the two memories of the Adaptive DBN.

Learning never changes a part: it returns a new one. A chunk that fails halfway, for whatever
reason, therefore leaves the model as it was.
"""
