"""A classifier's labels: numbering the classes as they arrive, and weighing them."""

import unicodedata
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._kernels import Backend
from .._state.parts import Part
from .labels import FEW_LABELS, exact_numbers, family, label_keys, plain_value, read_every_label


def read_labels(y: Any, backend: Backend, name: str = "y") -> np.ndarray:
    """``y`` as a 1-D host array of whole numbers, of strings, or of dates."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU":
        return y
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    return read_every_label(backend.download(y) if backend.owns(y) else y, name)


class Classes(Part, kind="classes"):
    """The labels seen so far, sorted, each with its number in order of arrival. Immutable."""

    def __init__(self, labels: np.ndarray | None = None, numbers: np.ndarray | None = None) -> None:
        self.labels = np.empty(0) if labels is None else labels
        self.numbers = np.empty(0, np.int64) if numbers is None else numbers
        self.rebuild()

    def rebuild(self) -> None:
        self._number_of = dict(zip(label_keys(self.labels), self.numbers.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.labels)

    def __contains__(self, key: Any) -> bool:
        return key in self._number_of

    def by_number(self) -> np.ndarray:
        """The labels in order of arrival, for turning numbers back into labels."""
        return self.labels[np.argsort(self.numbers)]

    def number_of(self, label: np.ndarray) -> int | None:
        """For an array of one label, its number; None if only ``including`` can tell."""
        return self._number_of.get(label.item()) if self._has_plain_keys(label) else None

    def _has_plain_keys(self, y: np.ndarray) -> bool:
        # Not dates and durations: tolist makes some of them integers, which may be classes.
        return y.dtype.kind not in "mM" and self.labels.dtype.kind != "m"

    def including(self, y: np.ndarray, limit: int) -> "Classes":
        """These classes and those of ``y``; ``self`` if none is new."""
        quick = len(y) <= FEW_LABELS and self._has_plain_keys(y)
        if not len(y) or (quick and all(map(self._number_of.__contains__, y.tolist()))):
            return self
        if len(self) and family(y) != family(self.labels):
            raise ValueError(
                f"Mix of label types: the known classes are {family(self.labels)}, such as "
                f"{plain_value(self.labels[0])!r}, but now come {family(y)}, such as "
                f"{plain_value(y[0])!r}. Convert the labels to one type."
            )
        # By keys, because NumPy compares int64 with uint64 or floats after rounding both.
        new = np.unique(y)
        new = new[[key not in self._number_of for key in label_keys(new)]]
        if not len(new):
            return self
        if len(self) + len(new) > limit:
            raise ValueError(
                f"The labels would make {len(self) + len(new)} classes, more than max_classes="
                f"{limit}. Check that y holds classes, not row ids or amounts, or raise the limit."
            )
        labels = _joined(self.labels, new) if len(self) else new
        numbers = np.concatenate([self.numbers, np.arange(len(self), len(labels))])
        order = np.argsort(labels)
        return Classes(labels[order], numbers[order])

    def without(self, y: np.ndarray) -> tuple["Classes", np.ndarray]:
        """The other classes, numbered anew in the same order, and their old numbers, ascending."""
        keys = label_keys(y)
        for label, key in zip(y, keys, strict=True):
            if key not in self or family(y) != family(self.labels):
                raise ValueError(
                    f"{plain_value(label)!r} is not a class of this model, so it cannot be "
                    "forgotten. Pass labels that are in classes_."
                )
        stays = ~np.isin(self.numbers, [self._number_of[key] for key in keys])
        if not stays.any():
            raise ValueError("That would forget every class. Call reset to start afresh.")
        kept = np.sort(self.numbers[stays])
        return Classes(self.labels[stays], kept.searchsorted(self.numbers[stays])), kept

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The numbers of labels that are all known."""
        if y.dtype is not self.labels.dtype:
            y = y.astype(self.labels.dtype, copy=False)  # exact, as they are known
        return self.numbers[self.labels.searchsorted(y)]


def _joined(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Both in one array, of the known labels' type if it holds the new ones."""
    if family(known) != "numbers":
        return np.concatenate([known, new])
    with np.errstate(all="ignore"):
        converted = new.astype(known.dtype)  # 2.0 joins integer classes as 2
    if converted.tolist() == new.tolist():
        return np.concatenate([known, converted])
    return exact_numbers(known.tolist() + new.tolist())


def weigh_classes(weights: np.ndarray | None, y: np.ndarray, by_label: Mapping) -> np.ndarray:
    """``weights`` times each row's class weight, which is 1 for a label not listed."""
    weight_of = _read_class_weight(by_label, y)
    factors = np.array([weight_of.get(key, 1) for key in label_keys(y)], dtype=np.float64)
    return factors if weights is None else weights * factors


def _read_class_weight(by_label: Mapping, y: np.ndarray) -> Mapping:
    """``by_label`` under keys like those of ``label_keys(y)``."""
    wanted = family(y)
    if set(map(type, by_label)) <= {{"strings": str, "numbers": int}.get(wanted)} or not len(y):
        return by_label
    try:
        keys = read_every_label(list(by_label), "class_weight")
    except ValueError as error:
        raise ValueError(f"The keys of class_weight must be labels. {error}") from error
    if family(keys) != wanted:
        raise ValueError(
            f"The keys of class_weight, such as {next(iter(by_label))!r}, are not of the labels' "
            f"type ({wanted}). Use the labels themselves as keys."
        )
    return dict(zip(label_keys(keys), by_label.values(), strict=True))


def refuse_misspelt_keys(by_label: Mapping, y: np.ndarray, known: Classes | None) -> None:
    """Refuse a key that is no class so far, but is an unlisted label in another spelling."""
    if family(y) != "strings":
        return
    labels = set(y.tolist())
    weight_of = _read_class_weight(by_label, y)
    unlisted = labels.difference(weight_of)
    unmatched = [key for key in weight_of if key not in labels and key not in (known or ())]
    if not (unlisted and unmatched):
        return
    key_of = {_spelling(key): key for key in unmatched}
    for label in sorted(unlisted):
        if _spelling(label) in key_of:
            raise ValueError(
                f"class_weight has the key {key_of[_spelling(label)]!r}, but the label is "
                f"{label!r}. Correct the key or, if they are two classes, list both."
            )


def _spelling(text: str) -> str:
    """``text`` without its case, spaces and underscores."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(folded.replace("_", " ").split())


def check_unused_keys(by_label: Mapping, y: np.ndarray) -> None:
    """For ``fit``, whose ``y`` has every label.

    As in scikit-learn, spare keys pass if every label is listed: a fold may lack a class. A spare
    key of weight zero is refused, because the class that it was to leave out would be learned.
    """
    weight_of, labels = _read_class_weight(by_label, y), set(label_keys(np.unique(y)))
    unused = [key for key in weight_of if key not in labels]
    unlisted = sorted(labels.difference(weight_of))
    if not (unused and unlisted):
        return
    message = (
        f"The keys {unused[:5]} of class_weight match no label in y, while the labels "
        f"{unlisted[:5]} have no key. Correct the keys or, if those classes are still to "
        "come, list every label."
    )
    if not all(weight_of[key] for key in unused):
        raise ValueError(message)
    warnings.warn(message, stacklevel=4)
