"""Streams that drift: drawn from any labelled data set, joined from others, or synthetic."""

from ._drifting import make_drifting_stream, make_stationary_stream
from ._frames import make_frame_stream
from ._incremental import make_class_incremental_stream
from ._joined import make_joined_stream
from ._stream import BatchStream

__all__ = [
    "BatchStream",
    "make_class_incremental_stream",
    "make_drifting_stream",
    "make_frame_stream",
    "make_joined_stream",
    "make_stationary_stream",
]
