# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: freethreading_compatible=True
"""The compiled kernels. They take arrays and scalars, check them, and do arithmetic.

Each has a NumPy reference, which its docstring names and which says what it computes.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, asinhf, expf, fabs, floor, logf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memset
from scipy.linalg.cython_blas cimport sgemm

from numpy import promote_types

cnp.import_array()


cdef extern from "kernels.h" nogil:
    ctypedef Py_ssize_t count

    enum:
        IDENTITY, LOGISTIC, RELU, TANH

    ctypedef struct Loops:
        const char *name
        void product(
            count, count, count, const float *, count, count, const float *, float *, int
        ) nogil
        float dot(count, const float *, const float *) nogil
        void add_rows(count, count, float, const float *, count, float *, count) nogil
        void sum_rows(
            count, count, const float *, const int64_t *, int, const float *, float *
        ) nogil
        void scale(count, float, float *) nogil
        void multiply(count, const float *, float *) nogil
        void exponentiate(count, float *) nogil
        void activate(int, count, float *) nogil
        void through_activation(int, count, const float *, float *) nogil
        void drop(count, const uint8_t *, float, const float *, float *) nogil
        void rmsprop(count, const float *, float, float, float, float *, float *) nogil
        void adam(count, const float *, float, float, float, float, float *, float *, float *) nogil
        void shrink_and_blend(count, float, float, float *, float *) nogil
        void closeness(
            count, count, const float *, const float *, const float *, float, int, float *
        ) nogil
        void ramps(count, const double *, const int64_t *, const double *, double *, float *) nogil

    const Loops *available_loops(int rank)
    unsigned flush_denormals()
    void restore_denormals(unsigned mode)


cdef const Loops *loops = available_loops(0)


def instruction_sets():
    """Those that this processor has, fastest first."""
    names = []
    while available_loops(len(names)) != NULL:
        names.append(available_loops(len(names)).name.decode())
    return names


def instructions_in_use():
    return loops.name.decode()


def use_instructions(name):
    """For tests and benchmarks."""
    global loops
    loops = available_loops(instruction_sets().index(name))


include "arrays.pxi"
include "features.pxi"
include "forward.pxi"
include "losses.pxi"
include "steps.pxi"
include "stacking.pxi"
