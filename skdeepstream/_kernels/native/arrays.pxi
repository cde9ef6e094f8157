# Checked access to arrays. Every pointer in the kernels comes from here.

cdef enum:
    ANY = -1  # for a length
    F32 = cnp.NPY_FLOAT32
    F64 = cnp.NPY_FLOAT64
    I32 = cnp.NPY_INT32
    I64 = cnp.NPY_INT64
    BOOL = cnp.NPY_BOOL
    # Below so many operations, letting other threads run would cost more than the work itself.
    LONG_WORK = 50_000


cdef extern from "Python.h":
    ctypedef struct PyThreadState
    PyThreadState *PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState *thread)


cdef inline PyThreadState *release_gil(count work) noexcept:
    """Until ``take_gil``, no Python object may be touched."""
    return PyEval_SaveThread() if work >= LONG_WORK else NULL


cdef inline void take_gil(PyThreadState *thread) noexcept:
    if thread:
        PyEval_RestoreThread(thread)


cdef inline count length(object array, int axis=0) except -1:
    if not cnp.PyArray_Check(array) or cnp.PyArray_NDIM(<cnp.ndarray>array) <= axis:
        raise ValueError(f"A kernel was given no array with an axis {axis}.")
    return cnp.PyArray_DIM(<cnp.ndarray>array, axis)


cdef inline void *data(object array, int kind, count size, bint written=False) except NULL:
    """Of an array of ``size`` values in C's order."""
    if not cnp.PyArray_Check(array):
        raise ValueError(f"A kernel was given {type(array)} for an array.")
    cdef cnp.ndarray checked = <cnp.ndarray>array
    cdef int given = cnp.PyArray_TYPE(checked)
    if (
        (given != kind and not cnp.PyArray_EquivTypenums(given, kind))
        or not (cnp.PyArray_ISCARRAY(checked) if written else cnp.PyArray_ISCARRAY_RO(checked))
        or cnp.PyArray_SIZE(checked) != size
    ):
        raise ValueError(
            f"A kernel needs {size} contiguous values of {cnp.PyArray_DescrFromType(kind)}, and "
            f"was given {array.shape} of {array.dtype}. If this model was loaded, its file is "
            "damaged."
        )
    return cnp.PyArray_DATA(checked)


cdef inline const void *data_or_null(object array, int kind, count size) except? NULL:
    return NULL if array is None else data(array, kind, size)


cdef inline int float_kind(object array) except -1:
    return F32 if cnp.PyArray_TYPE(<cnp.ndarray?>array) == F32 else F64


cdef inline object ordered(object array, int kind):
    """``array`` itself, or a copy that has this type and C's order."""
    if (
        cnp.PyArray_Check(array)
        and cnp.PyArray_TYPE(<cnp.ndarray>array) == kind
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>array)
    ):
        return array
    return cnp.PyArray_FROM_OTF(array, kind, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


cdef inline cnp.ndarray empty(int kind, count n, count m=ANY, count k=ANY):
    cdef cnp.npy_intp shape[3]
    shape[0], shape[1], shape[2] = n, m, k
    return cnp.PyArray_EMPTY(1 + (m != ANY) + (k != ANY), shape, kind, 0)


cdef const int64_t *indices(object array, count size, count limit, int shift=0) except NULL:
    """Of ``size`` numbers that, shifted right, are from 0 to below ``limit``."""
    cdef const int64_t *values = <const int64_t *>data(array, I64, size)
    cdef count i
    cdef bint is_outside = False
    for i in range(size):
        is_outside |= <uint64_t>(values[i] >> shift) >= <uint64_t>limit
    if is_outside:
        raise IndexError("A kernel was given an index outside its array: the model is damaged.")
    return values


cdef struct Bags:  # see ``_data.rows.Bags``
    const int64_t *sizes  # NULL if there are none
    const int64_t *keys
    const float *amounts
    count n_keys


cdef Bags checked_bags(object bags, count n_rows) except *:
    """From None, or from a tuple of the three arrays."""
    cdef Bags checked = Bags(NULL, NULL, NULL, 0)
    cdef count row, total = 0
    if bags is None:
        return checked
    sizes, keys, amounts = <tuple?>bags
    checked.n_keys = length(keys)
    checked.sizes = indices(sizes, n_rows, checked.n_keys + 1)
    checked.keys = <const int64_t *>data(keys, I64, checked.n_keys)
    checked.amounts = <const float *>data(amounts, F32, checked.n_keys)
    for row in range(n_rows):
        total += checked.sizes[row]
    if total != checked.n_keys:
        raise ValueError("A kernel was given bags whose sizes do not add up to their keys.")
    return checked
