"""A synthetic stream of data frames."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr
from sklearn.utils import check_random_state

from .._extras import import_extra
from .._rules import check_count
from . import _parcels
from ._stream import BatchStream


class _FrameStream(BatchStream):
    """Generates its rows, and so has no data set to draw from."""

    def __init__(
        self, n_batches: int, batch_size: int, text: bool, regression: bool, random_state: Any
    ) -> None:
        self.classes = np.array([] if regression else ["late", "on time"], str)
        self.n_samples = n_batches * batch_size
        self.drifts = (self.n_samples // 2,)
        self._batch_size, self._text = batch_size, text
        self._seed = int(check_random_state(random_state).randint(2**31 - 1))

    def __len__(self) -> int:
        return self.n_samples // self._batch_size

    def __getstate__(self) -> dict[str, Any]:
        # A grid's cache hashes the pickle, which must not change when ``shares`` is first read.
        return {name: value for name, value in vars(self).items() if name != "shares"}

    def __iter__(self) -> Iterator[tuple[Any, np.ndarray]]:
        noise = self._generator("noise")
        for frame, mean, spread in self._draw_parcels():
            hours = noise.normal(mean, spread)
            on_time = (hours <= _parcels.PROMISED_HOURS).astype(int)
            yield frame, self.classes[on_time] if len(self.classes) else hours

    @cached_property
    def shares(self) -> np.ndarray:  # type: ignore[override]
        if not len(self.classes):
            return np.empty((len(self), 0))
        late = [
            ndtr((mean - _parcels.PROMISED_HOURS) / spread).mean()
            for _, mean, spread in self._draw_parcels()
        ]
        return np.column_stack([late, 1 - np.array(late)])

    def _draw_parcels(self) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        rows, notes = self._generator("rows"), self._generator("notes") if self._text else None
        for start in range(0, self.n_samples, self._batch_size):
            positions = np.arange(start, start + self._batch_size)
            yield _parcels.draw(positions, positions >= self.n_samples // 2, rows, notes)


def make_frame_stream(
    *,
    n_batches: int = 100,
    batch_size: int = 1000,
    text: bool = False,
    regression: bool = False,
    random_state: Any = None,
) -> BatchStream:
    """Generate a stream of pandas frames about parcels, with a concept drift half-way.

    The columns are ``city``, a category; ``sent``, a date and time, with rows about ten minutes
    apart; and ``weight``, a number that is missing in a tenth of the rows. The hours until delivery
    depend on every column, and each column's effect changes half-way through the stream. The hours
    are noisier for heavier parcels. A parcel is ``"late"`` if it takes more than 48 hours, and
    otherwise ``"on time"``. This function needs the ``pandas`` extra.

    Parameters
    ----------
    n_batches : int, default=100
        The length of the stream.
    batch_size : int, default=1000
        Rows in a batch.
    text : bool, default=False
        Whether to add ``note``, a few words of free text.
    regression : bool, default=False
        Whether the target is the hours, in place of the label.
    random_state : int, RandomState instance or None, default=None
        Fixes the rows and the noise.

    Returns
    -------
    BatchStream
        The batches.

    Examples
    --------
    >>> frame, labels = next(iter(make_frame_stream(text=True, random_state=0)))
    >>> list(frame)
    ['city', 'sent', 'weight', 'note']
    >>> sorted(set(labels.tolist()))
    ['late', 'on time']
    """
    check_count(n_batches, "n_batches", 1)
    check_count(batch_size, "batch_size", 1)
    for name, value in {"text": text, "regression": regression}.items():
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, got {value!r}.")
    import_extra("pandas", "make_frame_stream")
    return _FrameStream(n_batches, batch_size, text, regression, random_state)
