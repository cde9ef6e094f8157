"""
Stream your own CSV file
========================

::

    python stream_csv.py readings.csv label_column

This evaluates RA-DAE on a CSV file, whose rows must be in the order in which they arrived. pandas
reads it in chunks, so it may be larger than memory. The model takes numbers, categories, ISO dates
and text as they are, and refuses ambiguous values. An empty cell is a missing value, and a row with
an empty label is unlabelled.

A target with fractional values is predicted as a number, and any other as a class, unless
``--predict`` says otherwise. With no arguments, the script writes a small file of synthetic parcels
and reads that.
"""

import argparse
import csv
import re
import unicodedata
import warnings
from decimal import Decimal
from itertools import chain

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skdeepstream import RADAEClassifier, RADAERegressor
from skdeepstream.datasets import make_frame_stream
from skdeepstream.evaluate import prequential

CHUNK_ROWS = 10_000
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
NO_NUMBER = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"}
# For each way to write a time as a number: its pandas.to_datetime options, and its 1990-2050 range.
TIME_UNITS = {
    "seconds": ({"unit": "s"}, 6.3e8, 2.5e9),
    "milliseconds": ({"unit": "ms"}, 6.3e11, 2.5e12),
    "spreadsheet": ({"unit": "D", "origin": "1899-12-30"}, 32_874, 54_789),
}


def write_parcels(path):
    frame, labels = next(iter(make_frame_stream(n_batches=1, text=True, random_state=0)))
    frame.assign(target=labels).to_csv(path, index=False)


class Labels:
    """Reads the label column's cells, as numbers or as classes."""

    def __init__(self, first_cells, predict, na_values):
        self.name, self.missing = first_cells.name, {"", *(na_values or ())}
        self.spellings, self.classes = {}, {}
        cells = [cell for cell in first_cells if cell not in self.missing]
        if not cells and not predict:
            raise ValueError(
                f"The label column {self.name!r} is empty in the first {len(first_cells)} rows. "
                "Name another, or pass --predict if its labels come later."
            )
        numbers = [self.parse(cell) for cell in cells if cell.lower() not in NO_NUMBER]
        mostly_numbers = numbers.count(None) < len(numbers) / 2
        self.expects_whole_numbers = mostly_numbers and not predict
        has_fractions = mostly_numbers and any(map(is_fraction, numbers))
        self.predict = predict or ("number" if has_fractions else "class")

    def parse(self, cell):
        return Decimal(cell) if re.fullmatch(NUMBER, cell) else None

    def read(self, cell):
        if cell in self.missing:
            return None
        return self.read_number(cell) if self.predict == "number" else self.read_class(cell)

    def read_number(self, cell):
        if cell.lower() in NO_NUMBER:
            return None
        if (number := self.parse(cell)) is None:
            raise ValueError(
                f"The label column {self.name!r} holds {cell!r}, which is not a number. Use "
                "--decimal, --thousands or --na-values to read it, or --predict class."
            )
        return float(number)

    def read_class(self, cell):
        if cell not in self.spellings:
            folded = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
            folded = folded.rstrip(".") or folded
            number = self.parse(folded)
            if self.expects_whole_numbers and is_fraction(number):
                raise ValueError(
                    f"The label column {self.name!r} began with whole numbers, taken for classes, "
                    f"but holds {cell!r}. Pass --predict number or --predict class."
                )
            if self.expects_whole_numbers and folded in NO_NUMBER:
                return None
            first = self.classes.setdefault(folded if number is None else number, cell)
            if first != cell:
                print(f"Reading the label {cell!a} as {first!a}.")
            self.spellings[cell] = first
        return self.spellings[cell]


def is_fraction(number):
    return number is not None and number != number.to_integral_value()


def find_time_unit(numbers):
    """The unit of a column that only rises and holds plausible times; None for any other."""
    for unit, (_, earliest, latest) in TIME_UNITS.items():
        if numbers.between(earliest, latest).all():
            if numbers.is_monotonic_increasing and numbers.nunique() > 1:
                return unit
            name = numbers.name
            print(f"Reading {name!r} as amounts. For times, pass --time-unit {name!r} {unit}.")
    return None


def find_date_format(cells, given):
    """The date format of the cells. None if they are ISO dates, or no single format fits."""
    with warnings.catch_warnings(action="ignore"):  # that the cell contradicts dayfirst
        guesses = {guess_datetime_format(cells.iloc[0], dayfirst=each) for each in (True, False)}
    if given and pd.to_datetime(cells, format=given, errors="coerce", utc=True).notna().any():
        return given
    if re.match(r"\d{4}(-\d\d-\d\d|\d{4})", cells.iloc[0]):
        return None
    fitting = [
        guess
        for guess in guesses
        if guess
        and "%d" in guess
        and not re.match(r"%Y.%d", guess)  # nobody writes the day between year and month
        and pd.to_datetime(cells, format=guess, errors="coerce", utc=True).notna().all()
    ]
    return fitting[0] if len(fitting) == 1 else None


def with_times(chunks, label, date_format, time_unit):
    """Convert the columns that hold times as numbers, or as dates that are not in ISO form."""
    ways = dict(time_unit) | {label: None}  # a column is judged by its first chunk with a value
    for chunk in chunks:
        for name in chunk:
            cells = chunk[name].dropna()
            is_numeric = pd.api.types.is_numeric_dtype(cells)
            if cells.empty or (name in ways and not ways[name]):
                continue
            cells = cells.astype(float) if is_numeric else cells.astype(str).str.strip()
            if name not in ways:
                ways[name] = (
                    find_time_unit(cells) if is_numeric else find_date_format(cells, date_format)
                )
                if not ways[name]:
                    continue
                print(f"Reading {name!r} as times ({ways[name]}).")
            chunk[name] = parse_times(cells, ways[name]).reindex(chunk.index)
        yield chunk


def parse_times(cells, way):
    if way in TIME_UNITS:
        numbers = pd.to_numeric(cells, errors="coerce")
        times = pd.to_datetime(numbers, errors="coerce", **TIME_UNITS[way][0]).dt.round("ms")
    else:
        times = pd.to_datetime(cells, format=way, errors="coerce", utc="%z" in way)
    if times.isna().any():
        raise ValueError(
            f"Column {cells.name!r} holds {cells[times.isna()].iloc[0]!r}, which is not a time "
            f"like the others ({way}). Use --date-format, --time-unit or --na-values."
        )
    return times


def evaluate_file(
    path, label, drop, batch_size, predict=None, date_format=None, time_unit=(), sep=None, **format
):
    # Python's parser finds the separator if there is none. Nullable integers keep long ids exact.
    format |= {"sep": sep, "engine": "python", "dtype_backend": "numpy_nullable"}
    format |= {"skipinitialspace": True, "index_col": False}
    header = {name.strip(): name for name in pd.read_csv(path, nrows=0, **format)}
    if label not in header:
        label = next((name for name in header if name.casefold() == label.casefold()), label)
    for name in (label, *drop, *dict(time_unit)):
        if name not in header:
            raise ValueError(
                f"No column {name!r} among {list(header)}. Check --sep and --skiprows."
            )
    if unknown := set(dict(time_unit).values()).difference(TIME_UNITS):
        raise ValueError(f"--time-unit takes one of {list(TIME_UNITS)}, not {unknown.pop()!r}.")
    # pandas takes the strings "None" and "NA" for gaps, but leaves what is in a tuple alone.
    format["converters"] = {header[label]: lambda cell: (cell or "",)}

    def tidied(chunk):
        chunk = chunk.rename(columns=str.strip).drop(columns=drop)
        # A separator at the end of each line makes a last column with no name.
        chunk = chunk.drop(columns=f"Unnamed: {len(header) - 1}", errors="ignore")
        return chunk.assign(**{label: [cell.strip() for (cell,) in chunk[label]]})

    def labelled(chunk):
        return chunk.assign(**{label: list(map(labels.read, chunk[label]))}).dropna(how="all")

    with pd.read_csv(path, chunksize=CHUNK_ROWS, **format) as reader:
        chunks = map(tidied, reader)
        if (head := next(chunks, None)) is None or head.empty:
            raise ValueError("The file has a header but no rows.")
        labels = Labels(head[label], predict, format.get("na_values"))
        print(f"Predicting {label!r} as a {labels.predict}; --predict changes that.")
        model = RADAERegressor if labels.predict == "number" else RADAEClassifier
        frames = with_times(map(labelled, chain([head], chunks)), label, date_format, time_unit)
        return prequential(model(random_state=0), frames, label, batch_size=batch_size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Test, then train, on the rows of a CSV file.")
    parser.add_argument("path", nargs="?", help="the file")
    parser.add_argument("label", nargs="?", default="target", help="the column to predict")
    parser.add_argument("--predict", choices=["class", "number"], help="what the labels are")
    parser.add_argument("--drop", nargs="+", default=[], help="columns to leave out, such as ids")
    parser.add_argument("--batch-size", type=int, default=20, help="rows predicted together")
    parser.add_argument("--sep", help="between cells; by default, found in the header")
    parser.add_argument("--decimal", default=".", help="the decimal mark")
    parser.add_argument("--thousands", help="the thousands mark")
    parser.add_argument("--date-format", help="such as %%d/%%m/%%Y, or '%%m/%%d/%%y %%H:%%M'")
    parser.add_argument(
        "--time-unit",
        nargs=2,
        action="append",
        default=[],
        metavar=("COLUMN", "UNIT"),
        help=f"for times written as numbers: {', '.join(TIME_UNITS)}",
    )
    parser.add_argument("--na-values", nargs="+", help="further ways to write a missing value")
    parser.add_argument("--skiprows", type=int, default=0, help="lines above the header")
    parser.add_argument("--encoding", default="utf-8", help="such as cp1252 or utf-16")
    options = vars(parser.parse_args())
    if options["path"] is None:
        options["path"] = "parcels.csv"
        write_parcels(options["path"])
    try:
        print(evaluate_file(**options))
    except (csv.Error, pd.errors.ParserError) as error:
        parser.error(f"{options['path']}: {str(error).strip()}. Check --sep and --skiprows.")
    except (OSError, ValueError) as error:
        parser.error(f"{options['path']}: {error}\nThe options above say how the file is written.")
