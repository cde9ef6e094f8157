# The neighbour vote.


def vote_shares(queries, columns, keys, relevance, priors, float least_distance, int power):
    """``HostKernels.vote_shares``."""
    cdef count n_rows = length(queries), width = length(queries, 1), n = length(columns)
    cdef count n_places = length(priors), i, j
    cdef const float *rows = <const float *>data(queries, F32, n_rows * width)
    cdef const int64_t *compared = indices(columns, n, width)
    cdef const float *others = <const float *>data(keys, F32, n * n_places)
    cdef const float *weights = <const float *>data(relevance, F32, n)
    cdef const float *before = <const float *>data(priors, F32, n_places)
    cdef cnp.ndarray out = empty(F32, n_rows, n_places), room = empty(F32, n)
    cdef float *query = <float *>room.data
    cdef float *shares = <float *>out.data
    cdef float total
    cdef unsigned mode
    if power < 0:
        raise ValueError("The power must not be negative.")
    thread = release_gil(5 * n_rows * n * n_places)
    mode = flush_denormals()
    for i in range(n_rows):
        for j in range(n):
            query[j] = rows[i * width + compared[j]]
        loops.closeness(n, n_places, query, others, weights, least_distance, power, shares)
        total = loops.dot(n_places, shares, before)
        loops.multiply(n_places, before, shares)
        loops.scale(n_places, 1 / total if total else 0, shares)
        shares += n_places
    restore_denormals(mode)
    take_gil(thread)
    return out
