"""From what the user holds (frames, dicts, arrays, sparse matrices) to the core's ``Rows``."""
