# The window of the latest rows, its vote, and the mix of the evidence. The references are in
# ``stacking_kernels.py``.


def label_residuals(bint is_softmax, targets, base):
    """``StackingKernels.label_residuals``."""
    cdef count n_rows = length(base), m = length(base, 1), i, j
    targets, base = ordered(targets, F64), ordered(base, F32)
    cdef const double *given = <const double *>data(targets, F64, n_rows * (1 if is_softmax else m))
    cdef const float *said = <const float *>data(base, F32, n_rows * m)
    cdef cnp.ndarray both = empty(F32, n_rows, 2, m)
    cdef float *out = <float *>both.data
    cdef float truth, residual
    for i in range(n_rows):
        for j in range(m):
            truth = <double>(given[i] == j) if is_softmax else given[i * m + j]
            residual = truth - said[i * m + j]
            out[2 * i * m + j] = truth if truth == truth else 0
            out[(2 * i + 1) * m + j] = residual if residual == residual else 0
    return both


def stage(
    keys, observations, weights, new_keys, columns, new_observations, new_weights, count size
):
    """``StackingKernels.stage``."""
    cdef count n_old = length(weights), n_new = length(new_weights), n = length(columns), i, j
    cdef count width = length(new_keys, 1), kinds = length(observations, 1)
    cdef count n_classes = length(observations, 2), m = kinds * n_classes
    cdef int kind = float_kind(observations)
    cdef count row_bytes = m * (4 if kind == F32 else 8)
    new_observations, new_weights = ordered(new_observations, kind), ordered(new_weights, F64)
    cdef const float *old_keys = <const float *>data(keys, F32, n * n_old)
    cdef const char *old_rows = <const char *>data(observations, kind, n_old * m)
    cdef const float *old_weights = <const float *>data(weights, F32, n_old)
    cdef const float *more_keys = <const float *>data(new_keys, F32, n_new * width)
    cdef const int64_t *compared = indices(columns, n, width)
    cdef const char *more_rows = <const char *>data(new_observations, kind, n_new * m)
    cdef const double *more_weights = <const double *>data(new_weights, F64, n_new)
    cdef count total = min(max(size, 0), n_old + n_new), taken = min(n_new, total)
    cdef count kept = total - taken
    cdef cnp.ndarray all_keys = empty(F32, n, total), all_weights = empty(F32, total)
    cdef cnp.ndarray all_rows = empty(kind, total, kinds, n_classes)
    cdef float *out = <float *>all_keys.data
    for j in range(n):
        memcpy(out + j * total, old_keys + (j + 1) * n_old - kept, kept * sizeof(float))
        for i in range(taken):
            out[j * total + kept + i] = more_keys[(n_new - taken + i) * width + compared[j]]
    memcpy(all_rows.data, old_rows + (n_old - kept) * row_bytes, kept * row_bytes)
    more_rows += (n_new - taken) * row_bytes
    memcpy(all_rows.data + kept * row_bytes, more_rows, taken * row_bytes)
    out = <float *>all_weights.data
    memcpy(out, old_weights + n_old - kept, kept * sizeof(float))
    for i in range(taken):
        out[kept + i] = more_weights[n_new - taken + i]
    return all_keys, all_rows, all_weights


cdef void weighted_sums(
    int kind, count n, count m, count depth, const float *shares, const void *rows, void *out
) noexcept nogil:
    """out (n, m) = shares @ rows, where those two are of this kind of float."""
    cdef count i, j, k
    cdef double total
    if kind == F32:
        product(n, m, depth, shares, False, <const float *>rows, <float *>out, False)
        return
    for i in range(n):
        for j in range(m):
            total = 0
            for k in range(depth):
                total += shares[i * depth + k] * (<const double *>rows)[k * m + j]
            (<double *>out)[i * m + j] = total


def vote(
    queries, columns, keys, relevance, observations, weights, by_age, float least_distance, int power
):
    """``StackingKernels.vote``."""
    cdef count n_rows = length(queries), width = length(queries, 1), n = length(columns)
    cdef count n_places = length(weights), n_means = max(length(by_age) - 1, 0), start = 0, i, j
    cdef count kinds = length(observations, 1), n_classes = length(observations, 2)
    cdef count m = kinds * n_classes, size = max(min(n_rows, BLOCK_ROWS), n_means)
    cdef int kind = float_kind(observations)
    cdef const float *rows = <const float *>data(queries, F32, n_rows * width)
    cdef const int64_t *compared = indices(columns, n, width)
    cdef const float *others = <const float *>data(keys, F32, n * n_places)
    cdef const float *column_weights = <const float *>data(relevance, F32, n)
    cdef const void *observed = data(observations, kind, n_places * m)
    cdef const float *row_weights = <const float *>data(weights, F32, n_places)
    cdef const float *ages = <const float *>data(by_age, F32, (1 + n_means) * n_places)
    cdef cnp.ndarray votes = empty(kind, n_rows, kinds, n_classes)
    cdef cnp.ndarray means = empty(kind, n_means, kinds, n_classes)
    cdef cnp.ndarray room = empty(F32, n + (1 + size) * n_places)
    cdef float *query = <float *>room.data
    cdef float *priors = query + n
    cdef float *shares = priors + n_places
    cdef float *own
    cdef float total
    if power < 0:
        raise ValueError("A kernel was given a negative power.")
    thread = release_gil(5 * n_rows * (n + m) * n_places)
    cdef unsigned mode = flush_denormals()
    for j in range(n_places):
        priors[j] = min(row_weights[j], 1)
    memcpy(shares, ages + n_places, n_means * n_places * sizeof(float))
    for i in range(n_means):
        loops.multiply(n_places, priors, shares + i * n_places)
    weighted_sums(kind, n_means, m, n_places, shares, observed, means.data)
    memcpy(priors, ages, n_places * sizeof(float))
    loops.multiply(n_places, row_weights, priors)
    while start < n_rows:
        size = min(size, n_rows - start)
        for i in range(size):
            own = shares + i * n_places
            for j in range(n):
                query[j] = rows[(start + i) * width + compared[j]]
            loops.closeness(n, n_places, query, others, column_weights, least_distance, power, own)
            total = loops.dot(n_places, own, priors)
            loops.multiply(n_places, priors, own)
            loops.scale(n_places, 1 / total if total else 0, own)
        weighted_sums(
            kind, size, m, n_places, shares, observed,
            votes.data + start * m * (4 if kind == F32 else 8),
        )
        start += size
    restore_denormals(mode)
    take_gil(thread)
    return votes, means


cdef inline void to_probabilities(bint is_softmax, count n, count m, float *z) noexcept nogil:
    if is_softmax:
        inplace_softmax(n, m, z)
    else:
        loops.activate(LOGISTIC, n * m, z)


def mix(bint is_softmax, base, outputs, votes, means, log_shares, floors, float rest_floor, trust):
    """``StackingKernels.mix``."""
    cdef count n_rows = length(base), m = length(base, 1), n_experts = length(outputs)
    cdef count n_means = max(length(means), 1)
    cdef count n_pieces = 5 + n_experts + 2 * n_means, i, j, piece
    base, outputs = ordered(base, F32), ordered(outputs, F32)
    cdef const float *base_scores = <const float *>data(base, F32, n_rows * m)
    cdef const float *expert_scores = <const float *>data(outputs, F32, n_experts * n_rows * m)
    cdef const float *voted = <const float *>data(votes, F32, n_rows * 2 * m)
    cdef const float *latest = <const float *>data(means, F32, n_means * 2 * m)
    cdef const float *class_shares = <const float *>data(log_shares, F32, m)
    cdef const float *least = <const float *>data(floors, F32, m)
    cdef const double *weights = <const double *>data(trust, F64, n_pieces - 1)
    cdef cnp.ndarray all_evidence = empty(F32, n_rows, n_pieces, m), scores = empty(F32, n_rows, m)
    cdef cnp.ndarray answers = empty(F32, n_rows, m), base_answers = empty(F32, n_rows, m)
    cdef float *pieces
    cdef float *linked
    cdef float *score
    cdef float p
    thread = release_gil(30 * n_rows * n_pieces * m)
    for i in range(n_rows):
        pieces, score = <float *>all_evidence.data + i * n_pieces * m, <float *>scores.data + i * m
        linked = pieces + m  # the base, the experts and the vote for the labels
        memcpy(linked, base_scores + i * m, m * sizeof(float))
        for piece in range(n_experts):
            j = (piece * n_rows + i) * m
            memcpy(linked + (1 + piece) * m, expert_scores + j, m * sizeof(float))
        to_probabilities(is_softmax, 1 + n_experts, m, linked)
        memcpy(<float *>base_answers.data + i * m, linked, m * sizeof(float))
        memcpy(linked + (1 + n_experts) * m, voted + i * 2 * m, 2 * m * sizeof(float))
        for j in range(m):
            if not latest[(n_means - 1) * 2 * m + j] > 0:
                linked[(1 + n_experts) * m + j] = expf(class_shares[j])
        for piece in range(2 + n_experts):
            for j in range(m):
                p = linked[piece * m + j]
                p = logf((p + least[j]) / (1 if is_softmax else max(1 - p, 0) + rest_floor))
                linked[piece * m + j] = p - linked[j] if 0 < piece <= n_experts else p
        memcpy(pieces, linked, m * sizeof(float))
        memcpy(pieces + (4 + n_experts) * m, class_shares, m * sizeof(float))
        for piece in range(2 * n_means):
            j = piece % n_means * 2 + piece // n_means
            memcpy(pieces + (5 + n_experts + piece) * m, latest + j * m, m * sizeof(float))
        memcpy(score, pieces, m * sizeof(float))
        for piece in range(1, n_pieces):
            loops.add_rows(1, m, weights[piece - 1], pieces + piece * m, 0, score, 0)
    memcpy(answers.data, scores.data, n_rows * m * sizeof(float))
    to_probabilities(is_softmax, n_rows, m, <float *>answers.data)
    take_gil(thread)
    return answers, base_answers, scores, all_evidence
