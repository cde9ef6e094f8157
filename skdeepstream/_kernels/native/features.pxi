# From rows to a network's inputs. The references are in ``feature_kernels.py``.


def count_non_finite(values):
    """``FeatureKernels.count_non_finite``."""
    cdef int kind = float_kind(values)
    cdef cnp.ndarray cells = ordered(values, kind)
    cdef count i, n = cnp.PyArray_SIZE(cells), n_infinite = 0, n_missing = 0
    cdef double cell
    thread = release_gil(n)
    for i in range(n):
        cell = (<const float *>cells.data)[i] if kind == F32 else (<const double *>cells.data)[i]
        n_infinite += fabs(cell) == INFINITY
        n_missing += cell != cell
    take_gil(thread)
    return n_infinite, n_missing


def concatenate(arrays, int axis):
    """``Backend.concatenate``, for numbers. NumPy's is slow to start on each small array."""
    arrays = list(arrays)
    cdef cnp.ndarray each, first = arrays[0] if arrays else None
    cdef count total = 0, n_rows = 1, row_bytes, size, start = 0, i
    length(first)  # refuses None
    cdef int kind = cnp.PyArray_TYPE(first), n_axes = cnp.PyArray_NDIM(first)
    cdef cnp.npy_intp shape[4]
    if axis < 0 or n_axes > 4:
        raise ValueError("A kernel was given a negative axis, or more than four.")
    for each in arrays:
        total += length(each, axis)
        if cnp.PyArray_TYPE(each) != kind:
            kind = promote_types(cnp.PyArray_DescrFromType(kind), each.dtype).num
        for i in range(n_axes):
            shape[i] = cnp.PyArray_DIM(first, i)
            if cnp.PyArray_NDIM(each) != n_axes or (i != axis and length(each, i) != shape[i]):
                raise ValueError("A kernel was given arrays whose shapes do not match.")
    if not cnp.PyTypeNum_ISNUMBER(kind):
        raise ValueError("A kernel was given an array that does not hold numbers.")
    shape[axis] = total
    for i in range(axis):
        n_rows *= shape[i]
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(n_axes, shape, kind, 0)
    row_bytes = cnp.PyArray_NBYTES(out) // max(n_rows, 1)
    for each in arrays:
        each = ordered(each, kind)
        size = cnp.PyArray_NBYTES(each) // max(n_rows, 1)
        for i in range(n_rows):
            memcpy(out.data + i * row_bytes + start, each.data + i * size, size)
        start += size
    return out


def fenced(values, lows, highs):
    """``FeatureKernels.fenced``."""
    values = ordered(values, F64)
    cdef count n_rows = length(values), n = length(values, 1), i, j
    cdef const double *cells = <const double *>data(values, F64, n_rows * n)
    cdef const double *low = <const double *>data(lows, F64, n)
    cdef const double *high = <const double *>data(highs, F64, n)
    cdef cnp.ndarray out = empty(F64, n_rows, n)
    cdef double cell
    thread = release_gil(n_rows * n)
    for i in range(n_rows):
        for j in range(n):
            cell = cells[i * n + j]
            (<double *>out.data)[i * n + j] = NAN if (cell <= low[j]) | (cell >= high[j]) else cell
    take_gil(thread)
    return out


def ramps(values, columns, coding):
    """``Backend.ramps``."""
    cdef count n_rows = length(values), n_columns = length(values, 1), n = length(columns), i, j
    cdef bint is_single = float_kind(values) == F32
    values, coding = ordered(values, F32 if is_single else F64), ordered(coding, F64)
    cdef const char *cells = <const char *>data(
        values, F32 if is_single else F64, n_rows * n_columns
    )
    cdef const int64_t *places = indices(columns, n, n_columns)
    cdef const double *lines = <const double *>data(coding, F64, 5 * n)
    cdef cnp.ndarray out = empty(F32, n_rows, n), room = empty(F64, n_columns + n)
    cdef float *inputs = <float *>out.data
    cdef double *widened = <double *>room.data
    cdef const double *row = widened
    thread = release_gil(n_rows * n)
    for i in range(n_rows):
        if is_single:
            for j in range(n_columns):
                widened[j] = (<const float *>cells)[i * n_columns + j]
        else:
            row = <const double *>cells + i * n_columns
        loops.ramps(n, row, places, lines, widened + n_columns, inputs + i * n)
    take_gil(thread)
    return out


def cell_keys(values, columns, parts, rounding, uint64_t mixer, int column_bits):
    """``FeatureKernels.cell_keys``."""
    values = ordered(values, F64)
    cdef count n_rows = length(values), n_columns = length(values, 1), n = length(columns), i, j
    cdef const double *cells = <const double *>data(values, F64, n_rows * n_columns)
    cdef const int64_t *places = indices(columns, n, n_columns)
    cdef const double *units = <const double *>data(parts, F64, 3 * n)
    cdef const double *cycles = units + n
    cdef const double *labels = cycles + n
    cdef const int64_t *rounds = indices(rounding, n, 3)
    cdef cnp.ndarray out = empty(I64, n_rows, n)
    cdef int64_t *keys = <int64_t *>out.data
    cdef double cell
    cdef uint64_t bits, kept_bits = (<uint64_t>1 << 63) - (<uint64_t>1 << column_bits)
    thread = release_gil(10 * n_rows * n)
    for i in range(n_rows):
        for j in range(n):
            cell = cells[i * n_columns + places[j]]
            if rounds[j]:
                cell = (<float>cell if rounds[j] > (cell == floor(cell)) else cell) + 0.0
            if units[j]:
                cell = floor(cell / units[j])
                cell = cell - cycles[j] * floor(cell / cycles[j]) + labels[j]
            if cell != cell:
                cell = INFINITY
            memcpy(&bits, &cell, 8)
            keys[i * n + j] = (bits ^ (bits >> 32)) * mixer & kept_bits | places[j]
    take_gil(thread)
    return out


cdef enum:
    SEARCH_BLOCK = 64  # keys that are looked for side by side, so that their waits overlap
    NEAR = 8  # places around a guess, which are compared without a branch


cdef void search(
    count n_keys, const int64_t *keys, count n, const int64_t *known, const int32_t *slots,
    int64_t *out,
) noexcept nogil:
    """The slot of each key, or -1. Keys are hashes and so evenly spread, and a few interpolations
    nearly always come close to one. Bisection finds the rest."""
    cdef double places_a_key = n * 2.0**-63
    cdef double guesses[SEARCH_BLOCK]
    cdef count start = 0, size, i, j, low, high, n_less, _
    while start < n_keys:
        size = min(<count>SEARCH_BLOCK, n_keys - start)
        for i in range(size):
            guesses[i] = keys[start + i] * places_a_key
        for _ in range(3 * (n > NEAR)):
            for i in range(size):
                low = min(max(<count>guesses[i], 0), n - 1)
                guesses[i] = low + 0.5 + (<double>keys[start + i] - known[low]) * places_a_key
        for i in range(size):
            low, high = 0, n - 1
            if n > NEAR:
                low, n_less = min(max(<count>guesses[i] - NEAR // 2, 0), n - NEAR), 0
                for j in range(NEAR):
                    n_less += known[low + j] < keys[start + i]
                if n_less == NEAR:
                    low += NEAR - 1
                elif n_less:
                    low = high = low + n_less
                else:
                    low, high = 0, low
            while low < high:
                j = (low + high) // 2
                if known[j] < keys[start + i]:
                    low = j + 1
                else:
                    high = j
            out[start + i] = slots[low] | -<int64_t>(known[low] != keys[start + i])
        start += size


def find_slots(matrix, words, known_keys, known_slots, int column_bits):
    """``FeatureKernels.find_slots``."""
    cdef count n_rows = length(matrix), n = length(matrix, 1), n_known = length(known_keys)
    cdef const int64_t *keys = <const int64_t *>data(matrix, I64, n_rows * n)
    cdef const int64_t *known = <const int64_t *>data(known_keys, I64, max(n_known, 1))
    cdef const int32_t *slots = <const int32_t *>data(known_slots, I32, n_known)
    cdef Bags more = checked_bags(words, n_rows)
    cdef cnp.ndarray found = empty(I64, n_rows, n), sizes = empty(I64, n_rows)
    cdef cnp.ndarray kept = empty(I64, n_rows * n + more.n_keys)
    cdef cnp.ndarray amounts = empty(F32, n_rows * n + more.n_keys)
    cdef int64_t *cell_slots = <int64_t *>found.data
    # They wait at the end of ``kept``, which is filled from its start and never overtakes them.
    cdef int64_t *word_slots = <int64_t *>kept.data + n_rows * n
    cdef count i, j, n_kept = 0, start, word = 0
    cdef int64_t slot, unit = <int64_t>1 << column_bits, column_mask = unit - 1
    thread = release_gil(10 * (n_rows * n + more.n_keys))
    search(n_rows * n, keys, n_known, known, slots, cell_slots)
    search(more.n_keys, more.keys, n_known, known, slots, word_slots)
    for i in range(n_rows):
        start = n_kept
        for j in range(i * n, (i + 1) * n):
            (<int64_t *>kept.data)[n_kept] = cell_slots[j] * unit | keys[j] & column_mask
            (<float *>amounts.data)[n_kept] = 1
            n_kept += cell_slots[j] >= 0
        for j in range(word, word + (more.sizes[i] if more.sizes else 0)):
            slot = word_slots[j]
            (<int64_t *>kept.data)[n_kept] = slot * unit | more.keys[j] & column_mask
            (<float *>amounts.data)[n_kept] = more.amounts[j]
            n_kept, word = n_kept + (slot >= 0), j + 1
        (<int64_t *>sizes.data)[i] = n_kept - start
    take_gil(thread)
    if n_kept < n_rows * n + more.n_keys:
        return found, (sizes, kept[:n_kept], amounts[:n_kept])
    return found, (sizes, kept, amounts)


def distinct(array):
    """``FeatureKernels.distinct``."""
    cdef count n = length(array), i, n_found = 0
    cdef const int64_t *values = <const int64_t *>data(array, I64, n)
    cdef int bits = 1
    while (<count>1 << bits) < 2 * n:
        bits += 1
    cdef cnp.ndarray table = empty(I64, <count>1 << bits)
    cdef cnp.ndarray found = empty(I64, n), inverse = empty(I64, n)
    cdef int64_t *numbers = <int64_t *>table.data  # a hash table of places in ``found``
    cdef int64_t *firsts = <int64_t *>found.data
    cdef uint64_t place
    thread = release_gil(10 * n)
    memset(numbers, 0xFF, sizeof(int64_t) << bits)
    for i in range(n):
        place = <uint64_t>values[i] * 0x9E3779B97F4A7C15ULL >> (64 - bits)
        while numbers[place] >= 0 and firsts[numbers[place]] != values[i]:
            place = (place + 1) & ((<uint64_t>1 << bits) - 1)
        if numbers[place] < 0:
            numbers[place], firsts[n_found] = n_found, values[i]
            n_found += 1
        (<int64_t *>inverse.data)[i] = numbers[place]
    take_gil(thread)
    return found[:n_found], inverse


def target_encodings(matrix, sums, faded_at, int64_t today, horizons, float prior, float gain):
    """``FeatureKernels.target_encodings``."""
    cdef count n_rows = length(matrix), n = length(matrix, 1), n_slots = length(faded_at)
    cdef count n_horizons = length(horizons), i, h
    cdef const int64_t *slots = <const int64_t *>data(matrix, I64, n_rows * n)
    cdef const float *totals = <const float *>data(sums, F32, n_slots * 2 * n_horizons)
    cdef const int64_t *dates = <const int64_t *>data(faded_at, I64, n_slots)
    cdef const double *spans = <const double *>data(horizons, F64, n_horizons)
    cdef cnp.ndarray out = empty(F32, n_rows, n, n_horizons)
    cdef float *encodings = <float *>out.data
    cdef const float *own
    cdef float fading
    thread = release_gil(100 * n_rows * n)
    memset(encodings, 0, n_rows * n * n_horizons * sizeof(float))
    for i in range(n_rows * n):
        if 0 <= slots[i] < n_slots:
            own = totals + slots[i] * 2 * n_horizons
            for h in range(n_horizons):
                fading = expf((dates[slots[i]] - today) / spans[h])
                encodings[i * n_horizons + h] = asinhf(
                    gain * fading * own[n_horizons + h] / (fading * own[h] + prior)
                )
    take_gil(thread)
    return out
