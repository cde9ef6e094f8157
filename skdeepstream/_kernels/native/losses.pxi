# The slope of each loss in a network's outputs. The references are in ``_nn/losses.py``.

cdef enum:
    SOFTMAX, BINARY_SOFTMAX, SQUASHED_SOFTMAX, CROSS_ENTROPY, SQUARED

cdef dict LOSSES = {
    "softmax": SOFTMAX, "binary_softmax": BINARY_SOFTMAX, "logistic": CROSS_ENTROPY,
    "squashed_softmax": SQUASHED_SOFTMAX, "squared": SQUARED,
}


cdef struct Goals:
    const float *truth  # NULL if there is no loss on the outputs
    const float *weights
    const float *offsets  # or NULL
    count n_targets
    bint weighs_each  # target, and not only each row
    int loss
    const float *levels
    count n_levels
    float pinball_weight
    float least_rest  # of 1 less a probability


cdef Goals checked_goals(object goals, object loss, count n_rows, count n_outputs) except *:
    cdef Goals checked
    memset(&checked, 0, sizeof(Goals))
    if goals is None:
        return checked
    truth, weights, offsets = goals
    name, levels, checked.pinball_weight, checked.least_rest = loss
    checked.loss, checked.n_levels = LOSSES[name], length(levels)
    checked.levels = <const float *>data(levels, F32, checked.n_levels)
    checked.n_targets, checked.weighs_each = n_outputs // (1 + checked.n_levels), length(weights, 1) > 1
    if n_outputs % (1 + checked.n_levels) or (checked.n_levels and checked.loss != SQUARED):
        raise ValueError("A kernel was given quantiles that do not fit the outputs.")
    cdef count size = n_rows * checked.n_targets
    checked.truth = <const float *>data(truth, F32, size)
    checked.weights = <const float *>data(weights, F32, size if checked.weighs_each else n_rows)
    checked.offsets = <const float *>data_or_null(offsets, F32, n_rows * n_outputs)
    return checked


cdef void inplace_softmax(count n, count m, float *z) noexcept nogil:
    cdef count i, j
    cdef float largest, total
    for i in range(n):
        largest = -INFINITY
        for j in range(i * m, (i + 1) * m):
            largest = max(z[j], largest)
        for j in range(i * m, (i + 1) * m):
            z[j] -= largest
    loops.exponentiate(n * m, z)
    for i in range(n):
        total = 0
        for j in range(i * m, (i + 1) * m):
            total += z[j]
        for j in range(i * m, (i + 1) * m):
            z[j] /= total


def probabilities(scores):
    """``StackingKernels.probabilities``."""
    cdef cnp.ndarray out = cnp.PyArray_FROM_OTF(
        scores, F32, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSURECOPY
    )
    cdef count size = cnp.PyArray_SIZE(out), m = length(out, max(out.ndim - 1, 0))
    cdef float *z = <float *>data(out, F32, size)
    if size:
        thread = release_gil(10 * size)
        inplace_softmax(size // m, m, z)
        take_gil(thread)
    return out


cdef void loss_slope(const Goals *goals, count start, count n, float *outputs) noexcept nogil:
    """Turn the outputs for ``n`` rows from ``start`` on into the slope."""
    cdef count k = goals.n_targets, m = k * (1 + goals.n_levels), i, j, level
    cdef const float *truth = goals.truth + start * k
    cdef const float *weights = goals.weights + start * (k if goals.weighs_each else 1)
    cdef float *z
    cdef float *quantile
    cdef float weight, total
    if goals.offsets:
        loops.add_rows(1, n * m, 1, goals.offsets + start * m, 0, outputs, 0)
    if goals.loss == SQUASHED_SOFTMAX:
        loops.activate(LOGISTIC, n * m, outputs)
        for i in range(n):
            j = i * k if goals.weighs_each else i
            squashed_slope(goals, truth + i * k, weights + j, outputs + i * m)
        return
    if goals.loss == CROSS_ENTROPY:
        loops.activate(LOGISTIC, n * m, outputs)
    elif goals.loss != SQUARED:
        inplace_softmax(n, m, outputs)
    for i in range(n):
        z, quantile, total = outputs + i * m, outputs + i * m + k, 0
        if goals.loss == BINARY_SOFTMAX:
            for j in range(k):
                total += binary_odds(goals, z[j], truth[j])
        for j in range(k):
            weight = weights[i * k + j if goals.weighs_each else i]
            if goals.loss == BINARY_SOFTMAX:
                z[j] = weight * (binary_odds(goals, z[j], truth[j]) - z[j] * total)
            else:
                z[j] = weight * (z[j] - truth[j])
            for level in range(goals.n_levels):
                quantile[level] = (
                    (quantile[level] > truth[j]) - goals.levels[level]
                ) * goals.pinball_weight * weight
            quantile += goals.n_levels
        truth += k


cdef void squashed_slope(
    const Goals *goals, const float *truth, const float *weights, float *sigmoids
) noexcept nogil:
    """Turn the sigmoids of one row's outputs into the slope in those outputs."""
    cdef count j
    cdef float normaliser = 0, total = 0, p
    for j in range(goals.n_targets):
        normaliser += expf(sigmoids[j])
    for j in range(goals.n_targets):
        total += binary_odds(goals, expf(sigmoids[j]) / normaliser, truth[j])
    for j in range(goals.n_targets):
        p = expf(sigmoids[j]) / normaliser
        sigmoids[j] *= (1 - sigmoids[j]) * (binary_odds(goals, p, truth[j]) - p * total)
        sigmoids[j] *= weights[j if goals.weighs_each else 0]


cdef inline float binary_odds(const Goals *goals, float p, float truth) noexcept nogil:
    return p / max(1 - p, goals.least_rest) * (1 - truth) - truth
