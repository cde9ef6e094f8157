# A run of gradient steps. The references are ``_nn/steps.py`` and ``_nn/backprop.py``.

cdef enum:
    SGD, RMSPROP, ADAM  # each is also its number of moments

cdef dict SOLVERS = {"sgd": SGD, "rmsprop": RMSPROP, "adam": ADAM}


cdef struct Run:
    Stack net
    Goals goals
    float *gradient
    const float *x
    const float *shares
    bint unit_inputs
    float decoder_gain
    # The noise: which columns are shown, and which of all the hidden units are kept; or NULL.
    const uint8_t *shown
    count n_columns
    const int64_t *owners
    const uint8_t *kept_units
    count n_units
    float unit_factor
    # Room for a batch. Each of the first three has a block of ``block`` values for every layer.
    count block
    float *units
    float *dropped  # the same as ``units`` if there is no dropout
    float *decoded  # the output layer's block is not used
    float *slopes  # two blocks
    float *noisy
    float *errors  # of the reconstruction
    float *turned  # for the transpose of any layer's weights


cdef void through_weights(
    Run *run, count layer, count n, const float *above, float *below
) noexcept nogil:
    """below = above @ weights.T"""
    cdef count depth = run.net.sizes[layer], m = run.net.sizes[layer + 1], i, j
    cdef const float *weights = run.net.state + start_of(&run.net, layer)
    if n * m * depth >= BLAS_WORK:
        blas_product(n, depth, m, above, False, weights, True, below, 0)
        return
    for j in range(m):
        for i in range(depth):
            run.turned[j * depth + i] = weights[i * m + j]
    loops.product(n, depth, m, above, m, 1, run.turned, below, False)


cdef void drop_units(
    Run *run, count layer, count start, count n, const float *units, float *out
) noexcept nogil:
    cdef count i, m = run.net.sizes[layer + 1]
    cdef const uint8_t *kept = run.kept_units + start * run.n_units
    for i in range(layer):
        kept += run.net.sizes[i + 1]
    for i in range(n):
        loops.drop(m, kept + i * run.n_units, run.unit_factor, units + i * m, out + i * m)


cdef void column_sums(count n, count m, const float *x, float *out) noexcept nogil:
    cdef float one = 1
    loops.product(1, m, n, &one, 0, 0, x, out, False)


cdef void through_decoder(Run *run, count start, count n, float weight, float *out) noexcept nogil:
    """Set the hidden layers' gradient to the decoder's, and add to ``out`` its slope in the code."""
    cdef const Stack *net = &run.net
    cdef count top = net.n_layers - 2, layer, i, depth, m, n_inputs = net.sizes[0]
    cdef const float *code = run.dropped + top * run.block
    cdef const float *above = code
    cdef float *slope
    cdef float *below
    cdef float gain = 1 if run.unit_inputs else run.decoder_gain
    for layer in range(top, -1, -1):
        depth, m = net.sizes[layer], net.sizes[layer + 1]
        slope = run.decoded + (layer - 1) * run.block if layer else run.errors
        through_weights(run, layer, n, above, slope)
        if not layer:
            loops.scale(n * depth, gain, slope)
        loops.add_rows(n, depth, 1, net.state + start_of(net, layer + 1) - depth, 0, slope, depth)
        if layer or run.unit_inputs:
            loops.activate(net.activation if layer else LOGISTIC, n * depth, slope)
        above = slope
    slope = run.errors
    loops.add_rows(1, n * n_inputs, -1, run.x + start * n_inputs, 0, slope, 0)
    for i in range(n):
        loops.scale(n_inputs, weight * run.shares[start + i], slope + i * n_inputs)
    for layer in range(top + 1):
        depth, m = net.sizes[layer], net.sizes[layer + 1]
        column_sums(n, depth, slope, run.gradient + start_of(net, layer + 1) - depth)
        if not layer:
            loops.scale(n * depth, gain, slope)
        above = code if layer == top else run.decoded + layer * run.block
        product(depth, m, n, slope, True, above, run.gradient + start_of(net, layer), False)
        if layer == top:
            product(n, m, depth, slope, False, net.state + start_of(net, layer), out, True)
        else:
            # The top block of ``decoded`` holds no level, and the slopes' second block is free yet.
            below = slope
            slope = run.decoded + top * run.block if layer % 2 else run.slopes + run.block
            product(n, m, depth, below, False, net.state + start_of(net, layer), slope, False)
            loops.through_activation(net.activation, n * m, above, slope)


cdef void backpropagate(
    Run *run, count start, count n, float decoded_weight, const float *extra, float *extra_slope
) noexcept nogil:
    """Set the gradient for ``n`` rows from ``start`` on, and add to ``extra_slope``."""
    cdef const Stack *net = &run.net
    cdef count last = net.n_layers - 1, n_inputs = net.sizes[0], layer, i, j, depth, m
    cdef const float *x = run.x + start * n_inputs
    cdef const float *below
    cdef const uint8_t *shown
    cdef float *own
    cdef float *slope = run.slopes
    cdef float *spare = run.slopes + run.block
    if run.shown:
        for i in range(n):
            shown, own = run.shown + (start + i) * run.n_columns, run.noisy + i * n_inputs
            hide_columns(run, shown, x + i * n_inputs, own)
        x = run.noisy

    below = x
    for layer in range(last):
        layer_forward(net, net.state, layer, n, below, extra, run.units + layer * run.block)
        if run.kept_units:
            drop_units(
                run, layer, start, n, run.units + layer * run.block, run.dropped + layer * run.block
            )
        below = run.dropped + layer * run.block

    depth, m, own = net.sizes[last], net.sizes[last + 1], run.gradient + start_of(net, last)
    if run.goals.truth:
        layer_forward(net, net.state, last, n, below, extra, spare)
        loss_slope(&run.goals, start, n, spare)
        if extra:
            j = net.sizes[1]
            loops.add_rows(n, net.n_embedded - j, 1, spare, m, extra_slope + j, net.n_embedded)
        product(depth, m, n, below, True, spare, own, False)
        column_sums(n, m, spare, own + depth * m)
        through_weights(run, last, n, spare, slope)
    else:
        memset(slope, 0, n * depth * sizeof(float))
        memset(own, 0, (depth + 1) * m * sizeof(float))
    memset(own + (depth + 1) * m, 0, depth * sizeof(float))
    if decoded_weight:
        through_decoder(run, start, n, decoded_weight, slope)

    for layer in range(last - 1, -1, -1):
        depth, m, own = net.sizes[layer], net.sizes[layer + 1], run.gradient + start_of(net, layer)
        if run.kept_units:
            drop_units(run, layer, start, n, slope, spare)
            slope, spare = spare, slope
        loops.through_activation(net.activation, n * m, run.units + layer * run.block, slope)
        below = x
        if layer:
            below = run.dropped + (layer - 1) * run.block
        product(depth, m, n, below, True, slope, own, decoded_weight != 0)
        column_sums(n, m, slope, own + depth * m)
        if not decoded_weight:
            memset(own + (depth + 1) * m, 0, depth * sizeof(float))
        if layer:
            through_weights(run, layer, n, slope, spare)
            slope, spare = spare, slope
        elif extra:
            loops.add_rows(n, m, 1, slope, m, extra_slope, net.n_embedded)


cdef inline void hide_columns(
    Run *run, const uint8_t *shown, const float *x, float *out
) noexcept nogil:
    cdef count j, n_inputs = run.net.sizes[0]
    if memchr(shown, 0, run.n_columns) == NULL:
        memcpy(out, x, n_inputs * sizeof(float))
        return
    for j in range(n_inputs):
        out[j] = x[j] * shown[run.owners[j]]


cdef struct Sparse:
    Bags bags
    float *amounts  # 0 for a key that is hidden
    int shift
    const int64_t *numbers  # of each key's slot, among the run's distinct ones
    # The keys of a group that share a slot form a chain, from the last one back.
    int64_t *last_keys  # of each distinct slot; -1 between groups
    int64_t *earlier_keys  # of each key
    int64_t *rows  # of each key, counted from the start of its group
    int64_t *used  # the distinct slots of a group
    # Room for the rows and the amounts of one chain, and for its gradient.
    int64_t *chain_rows
    float *chain_amounts
    float *gradient
    float *squares
    float rates[2]
    float decay
    float damping


cdef void step_embedding(
    const Stack *net, Sparse *sparse, count row, count n_rows, count key, const float *slopes
) noexcept nogil:
    """For ``n_rows`` rows from ``row`` on, whose first key is ``key``."""
    cdef count m = net.n_embedded, n_used = 0, i, _, part, start, size, n
    cdef int64_t number, slot
    cdef float *own
    cdef float square
    for i in range(n_rows):
        for _ in range(sparse.bags.sizes[row + i]):
            if sparse.amounts[key]:
                number = sparse.used[n_used] = sparse.numbers[key]
                n_used += sparse.last_keys[number] < 0
                sparse.earlier_keys[key], sparse.rows[key] = sparse.last_keys[number], i
                sparse.last_keys[number] = key
            key += 1
    for i in range(n_used):
        key, n = sparse.last_keys[sparse.used[i]], 0
        slot, sparse.last_keys[sparse.used[i]] = sparse.bags.keys[key] >> sparse.shift, -1
        while key >= 0:
            sparse.chain_rows[n], sparse.chain_amounts[n] = sparse.rows[key], sparse.amounts[key]
            key, n = sparse.earlier_keys[key], n + 1
        loops.sum_rows(n, m, sparse.chain_amounts, sparse.chain_rows, 0, slopes, sparse.gradient)
        for part in range(2):
            start = part * net.sizes[1]
            size = m - start if part else net.sizes[1]
            own = sparse.gradient + start
            square = sparse.squares[2 * slot + part] * sparse.decay
            square += loops.dot(size, own, own) / max(size, 1)
            sparse.squares[2 * slot + part] = square
            loops.add_rows(
                1, size, -sparse.rates[part] / (sqrtf(square) + sparse.damping), own, 0,
                net.table + slot * m + start, 0,
            )


def run_steps(
    *, state, sizes, str activation, bint unit_inputs, float decoder_gain, table, squares,
    dense, bags, numbers, count n_distinct, int column_bits, owners, goals, loss, shares,
    stops, rates, decoded_weights, count group_size, kept, averaging,
    shown, kept_keys, kept_units, float unit_factor, trained,
    str solver, moments, float moment_decay, float momentum, float moment_floor,
    embedding_rates, float embedding_decay,
):
    """``steps.run``. The last row of ``state`` is room for the gradient."""
    cdef Run run
    cdef Sparse sparse
    memset(&sparse, 0, sizeof(Sparse))
    cdef Stack *net = &run.net
    cdef count n_rows = length(dense), n_steps = length(rates), i, j
    run.net = checked_stack(state, 3, sizes, activation, table, True)
    cdef count n_inputs = net.sizes[0], size = net.n_parameters, m = net.n_embedded
    run.gradient = net.state + (length(state) - 1) * size
    run.x = <const float *>data(dense, F32, n_rows * n_inputs)
    run.shares = <const float *>data(shares, F32, n_rows)
    run.goals = checked_goals(goals, loss, n_rows, net.sizes[net.n_layers])
    run.unit_inputs, run.decoder_gain, run.unit_factor = unit_inputs, decoder_gain, unit_factor
    run.shown, run.n_units = NULL, 0
    if shown is not None:
        run.n_columns = length(shown, 1)
        run.shown = <const uint8_t *>data(shown, BOOL, n_rows * run.n_columns)
        run.owners = indices(owners, n_inputs, run.n_columns)
    cdef count most_weights = 0
    for i in range(net.n_layers):
        run.n_units += net.sizes[i] if i else 0
        most_weights = max(most_weights, net.sizes[i] * net.sizes[i + 1])
    run.kept_units = <const uint8_t *>data_or_null(kept_units, BOOL, n_rows * run.n_units)

    cdef int method = SOLVERS[solver]
    cdef float *square = <float *>data(moments, F32, method * size, True)
    cdef const float *mask = <const float *>data_or_null(trained, F32, size)
    cdef const int64_t *edges = indices(stops, n_steps + 1, n_rows + 1)
    cdef count most_rows = 0, n_groups = (n_steps + group_size - 1) // max(group_size, 1)
    for i in range(n_steps):
        most_rows = max(most_rows, edges[i + 1] - edges[i])
        if edges[0] or edges[i + 1] <= edges[i] or group_size < 1:
            raise ValueError("A kernel was given batches that are not in order.")
    cdef const double *step_rates = <const double *>data(rates, F64, n_steps)
    cdef const double *step_weights = <const double *>data(decoded_weights, F64, n_steps)
    cdef const double *group_kept = <const double *>data(kept, F64, n_groups)
    cdef const double *group_averaging = <const double *>data(averaging, F64, n_groups)

    run.block = most_rows * net.widest
    cdef count layers = net.n_layers * run.block, group_rows = min(group_size * most_rows, n_rows)
    cdef cnp.ndarray room = empty(
        F32, 3 * layers + 2 * (run.block + most_rows * n_inputs + group_rows * m) + most_weights
    )
    run.units = <float *>room.data
    run.dropped = run.units + layers if run.kept_units else run.units
    run.decoded = run.units + 2 * layers
    run.slopes = run.decoded + layers
    run.noisy = run.slopes + 2 * run.block
    run.errors = run.noisy + most_rows * n_inputs
    run.turned = run.errors + most_rows * n_inputs
    cdef float *extra = NULL
    cdef float *extra_slope = run.turned + most_weights + group_rows * m

    sparse.bags, sparse.shift = checked_bags(bags, n_rows), column_bits
    cdef count n_keys = sparse.bags.n_keys, key = 0, column
    cdef const uint8_t *is_kept = <const uint8_t *>data_or_null(kept_keys, BOOL, n_keys)
    cdef cnp.ndarray lists, sums
    if sparse.bags.sizes:
        extra = run.turned + most_weights
        indices(bags[1], n_keys, net.n_slots, column_bits)
        sparse.numbers = indices(numbers, n_keys, n_distinct)
        sparse.squares = <float *>data(squares, F32, 2 * net.n_slots, True)
        sparse.rates[0], sparse.rates[1], sparse.damping = embedding_rates
        sparse.decay = embedding_decay
        lists, sums = empty(I64, 2 * n_distinct + 1 + 3 * n_keys), empty(F32, 2 * n_keys + m)
        sparse.last_keys, sparse.amounts = <int64_t *>lists.data, <float *>sums.data
        sparse.used = sparse.last_keys + n_distinct
        sparse.earlier_keys = sparse.used + n_distinct + 1
        sparse.rows = sparse.earlier_keys + n_keys
        sparse.chain_rows = sparse.rows + n_keys
        sparse.chain_amounts, sparse.gradient = sparse.amounts + n_keys, sparse.amounts + 2 * n_keys
        memset(sparse.last_keys, 0xFF, n_distinct * sizeof(int64_t))
        for i in range(n_rows):
            for j in range(key, key + sparse.bags.sizes[i]):
                sparse.amounts[j] = sparse.bags.amounts[j] * (is_kept[j] if is_kept else 1)
                if run.shown:
                    column = sparse.bags.keys[j] & ((<int64_t>1 << column_bits) - 1)
                    if column >= run.n_columns:
                        raise IndexError("A kernel was given a key of no column.")
                    sparse.amounts[j] *= run.shown[i * run.n_columns + column]
            key += sparse.bags.sizes[i]

    cdef count group, step, first, stop, start, offset, n_group_keys = 0
    cdef unsigned mode
    with nogil:
        mode, key = flush_denormals(), 0
        for group in range(n_groups):
            first, stop = group * group_size, min((group + 1) * group_size, n_steps)
            start = edges[first]
            if extra:
                n_group_keys = embed(
                    net, edges[stop] - start, sparse.bags.sizes + start, sparse.bags.keys + key,
                    sparse.amounts + key, column_bits, extra,
                )
                memset(extra_slope, 0, (edges[stop] - start) * m * sizeof(float))
            for step in range(first, stop):
                offset = (edges[step] - start) * m
                backpropagate(
                    &run, edges[step], edges[step + 1] - edges[step], step_weights[step],
                    extra + offset if extra else NULL, extra_slope + offset,
                )
                if mask:
                    loops.multiply(size, mask, run.gradient)
                if method == SGD:
                    loops.add_rows(1, size, -step_rates[step], run.gradient, 0, net.state, 0)
                elif method == RMSPROP:
                    loops.rmsprop(
                        size, run.gradient, step_rates[step], moment_decay, moment_floor, square,
                        net.state,
                    )
                else:
                    loops.adam(
                        size, run.gradient, step_rates[step], moment_decay, moment_floor, momentum,
                        square + size, square, net.state,
                    )
            if extra and not mask:
                step_embedding(net, &sparse, start, edges[stop] - start, key, extra_slope)
            key += n_group_keys
            loops.shrink_and_blend(
                size, group_kept[group], group_averaging[group], net.state, net.state + size
            )
        restore_denormals(mode)
