"""The words of a cell of text, as hashed keys."""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby, pairwise

import numpy as np

from .rows import COLUMN_BITS

MAX_CHARACTERS = 1000  # of a cell; the rest is not read
TEXT_WORDS = 2  # a cell this long gives its words
SENTENCE_WORDS = 4  # after a cell this long, every cell of its column gives its words
PIECE_LETTERS = 4  # the start and the end of a word count as a letter each
UNSPACED_GRAMS = (1, 2, 3)
UNSPACED_WORD = 2  # characters that count as a word, in a script without spaces
BAG_LENGTH = 15.0  # the Euclidean length of a cell's amounts
HASH_BITS = 63 - COLUMN_BITS
CACHED_CELLS, CACHED_WORDS = 2**11, 2**14

_UNSPACED = re.compile(
    "[\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar, Khmer
    "\u3005\u3040-\u30ff\uff66-\uff9f"  # kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han
    "\u2600-\u27bf\U0001f300-\U0001faff]"  # emoji
)
_ASCII_WORD = re.compile("[a-z0-9]+")
_HASH_MASK = 2**HASH_BITS - 1
_PAIR_FACTOR = 0x9E3779B97F4A7C15  # odd, and not 1, so that the order of a pair matters
_BETWEEN, _IN_WORD, _IN_RUN = range(3)


def stable_hash(text: str) -> int:
    """48 bits that are the same in every process."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=6).digest())


def count_words(text: str) -> int:
    """Only spaces part words here, so that an id such as ``A-17`` is no text."""
    return max(len(text.split()), len(_UNSPACED.findall(text)) // UNSPACED_WORD)


@lru_cache(CACHED_CELLS)
def word_keys(text: str) -> np.ndarray:
    """The distinct keys of words, pairs of words and pieces, sorted, with column 0 in them."""
    words = [_word_hashes(word) for word in _split(text)]
    hashes = {(a[0] * _PAIR_FACTOR + b[0]) & _HASH_MASK for a, b in pairwise(words)}
    return np.array(sorted(hashes.union(*words)), np.int64) << COLUMN_BITS


def _split(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    # Twice, because each of normalising and folding can leave work for the other.
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    runs = groupby(text[:MAX_CHARACTERS], _role)
    return ["".join(run) for role, run in runs if role != _BETWEEN]


@lru_cache(CACHED_WORDS)
def _role(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] != "P" and _UNSPACED.match(character):
        return _IN_RUN
    return _IN_WORD if category[0] in "LMN" else _BETWEEN  # a regex's \w lacks the marks, M


def _word_hashes(word: str) -> tuple[int, ...]:
    """The word's own hash, then those of its pieces."""
    is_short = len(word) <= 30  # a longer one seldom comes again, and would swell the cache
    return _cached_hashes(word) if is_short else _hashes(word)


def _hashes(word: str) -> tuple[int, ...]:
    whole = f"<{word}>"
    letters, sizes = (word, UNSPACED_GRAMS) if _UNSPACED.match(word) else (whole, (PIECE_LETTERS,))
    pieces = [letters[i : i + size] for size in sizes for i in range(len(letters) - size + 1)]
    return tuple(stable_hash(piece) & _HASH_MASK for piece in (whole, *pieces))


_cached_hashes = lru_cache(CACHED_WORDS)(_hashes)
