"""The error for a cell that its column does not take: the column, the cell and the cure."""

import reprlib
from collections.abc import Callable, Iterable
from typing import Any

from .cells import CellTypeError, read_cell
from .rows import CATEGORY, NUMBER, TIME
from .strings import Form

INFINITY = (
    "Input X contains infinity. Replace it with a finite number, or with NaN to mark it missing."
)
LIST_IT = (
    "If the column's values are names, list it in categorical_features from the first call on."
)
ENCODE_IT = (
    "This estimator reads only numbers. Encode names first, for example with a OneHotEncoder, or "
    "use AdaptiveDBNClassifier for categories and RADAEClassifier for text."
)
_BY_KIND = {
    NUMBER: "X holds strings among the numbers in column {column!r}, such as {cell}. Make that "
    "cell a number, or None if it is missing.",
    TIME: "X holds {cell} among the times in column {column!r}. Make that cell a time like the "
    "others, for example with pandas.to_datetime, or None if it is missing.",
    CATEGORY: "X holds the time {cell} among the categories in column {column!r}. Pass that "
    "column as strings in every call, or as times from the first call on.",
}
_BY_KIND_AND_FORM = {
    (NUMBER, Form.UNCLEAR_AMOUNT): "X holds {cell} in column {column!r}: an amount with marks "
    "whose meaning differs by country. Convert the column to numbers: take off any currency or "
    "percent sign, and give pandas.read_csv its decimal= and thousands=.",
    (TIME, Form.UNCLEAR_TIME): "X holds {cell} in column {column!r}: a date or time that is not "
    "in ISO 8601 form, and the order of day and month is never guessed. Convert the column with "
    "pandas.to_datetime(column, format=...).",
    (CATEGORY, Form.NUMBER): "X holds the float {cell} among the categories in column "
    "{column!r}. A float that large has lost an id's last digits. Keep ids as integers or strings "
    "(read_csv needs dtype=str if there are gaps), or pass amounts as floats in every call.",
}
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


def refuse_first_bad_cell(
    cells: Iterable[Any], read: Callable[[Any], Any], kind: int, column: Any, if_names: str
) -> None:
    """``if_names`` is the cure for a column that is meant to hold names."""
    for cell in cells:
        try:
            read(cell)
        except CellTypeError:
            raise CellTypeError(
                f"X holds {_SHORT.repr(cell)} in column {column!r}, of type {type(cell).__name__}. "
                "Each cell of this argument must be a string, a real number, a time or None. "
                "A dict is one row; pass several rows as a list of dicts or a data frame."
            ) from None
        except OverflowError:
            raise ValueError(
                f"X holds {_SHORT.repr(cell)} in column {column!r}, which is too large for a "
                f"float. Scale the column down. {if_names}"
            ) from None
        except ValueError:
            message = _BY_KIND_AND_FORM.get((kind, read_cell(cell)[0]), _BY_KIND[kind])
            message = message.format(column=column, cell=_SHORT.repr(cell))
            raise ValueError(f"{message} {if_names}") from None
