# A stack of dense layers over an embedding, and its forward pass.

cdef enum:
    BLAS_WORK = 4_000_000  # multiplications in a product, from which BLAS's blocking pays
    BLOCK_ROWS = 48  # of a forward pass, whose units then stay in the cache

cdef dict ACTIVATIONS = {"identity": IDENTITY, "logistic": LOGISTIC, "relu": RELU, "tanh": TANH}


cdef struct Stack:
    # One version of the parameters holds, for each layer, its weights, bias and decoder's bias.
    float *state  # a version in each row
    count n_parameters
    count n_layers  # with the output layer
    const int64_t *sizes  # of the inputs, and of each layer
    count widest  # of the layers
    int activation
    float *table  # the embedding, which has a row for each slot
    count n_slots
    count n_embedded  # values in a row: for the first layer's units, then for the first outputs


cdef Stack checked_stack(
    object state, count n_versions, object sizes, str activation, object table, bint written
) except *:
    cdef Stack net
    cdef count place
    net.n_layers, net.n_parameters, net.widest = length(sizes) - 1, 0, 1
    net.sizes = indices(sizes, max(net.n_layers, 2) + 1, 2**28)
    for place in range(net.n_layers):
        if not net.sizes[place]:
            raise ValueError("A kernel was given a layer with no inputs.")
        net.n_parameters += (net.sizes[place] + 1) * (net.sizes[place + 1] + 1) - 1
        net.widest = max(net.widest, net.sizes[place + 1])
    net.state = <float *>data(state, F32, max(length(state), n_versions) * net.n_parameters, written)
    net.activation = ACTIVATIONS[activation]
    net.n_slots, net.n_embedded = length(table), length(table, 1)
    net.table = <float *>data(table, F32, net.n_slots * net.n_embedded, written)
    if not 0 <= net.n_embedded - net.sizes[1] <= net.sizes[net.n_layers]:
        raise ValueError("A kernel was given an embedding that does not fit its layers.")
    return net


cdef inline count start_of(const Stack *net, count layer) noexcept nogil:
    cdef count place, start = 0
    for place in range(layer):
        start += (net.sizes[place] + 1) * (net.sizes[place + 1] + 1) - 1
    return start


cdef void blas_product(
    int n, int m, int depth, const float *a, bint a_turned, const float *b, bint b_turned, float *c,
    float kept,
) noexcept nogil:
    # BLAS reads by columns, so it is asked for the transposed product.
    cdef int a_row = n if a_turned else depth, b_row = depth if b_turned else m
    cdef float one = 1
    cdef char *letters = "NT"
    sgemm(
        letters + b_turned, letters + a_turned, &m, &n, &depth, &one, <float *>b, &b_row,
        <float *>a, &a_row, &kept, c, &m,
    )


cdef inline void product(
    count n, count m, count depth, const float *a, bint a_turned, const float *b, float *c, bint add
) noexcept nogil:
    """c (n, m) = a @ b, or a.T @ b, added to c if asked."""
    if n * m * depth >= BLAS_WORK:
        blas_product(n, m, depth, a, a_turned, b, False, c, add)
    else:
        loops.product(n, m, depth, a, 1 if a_turned else depth, n if a_turned else 1, b, c, add)


cdef void layer_forward(
    const Stack *net, const float *version, count layer, count n, const float *x,
    const float *extra, float *out,
) noexcept nogil:
    """``extra`` has the rows' sums in the embedding, or is NULL."""
    cdef count depth = net.sizes[layer], m = net.sizes[layer + 1], width = net.sizes[1]
    cdef const float *weights = version + start_of(net, layer)
    product(n, m, depth, x, False, weights, out, False)
    if extra and layer == 0:
        loops.add_rows(n, m, 1, extra, net.n_embedded, out, m)
    loops.add_rows(n, m, 1, weights + depth * m, 0, out, m)
    if layer + 1 < net.n_layers:
        loops.activate(net.activation, n * m, out)
    elif extra:
        loops.add_rows(n, net.n_embedded - width, 1, extra + width, net.n_embedded, out, m)


cdef count embed(
    const Stack *net, count n_rows, const int64_t *sizes, const int64_t *keys,
    const float *amounts, int shift, float *sums,
) noexcept nogil:
    """Each row's weights, added up. Says how many keys the rows had."""
    cdef count row, key, n_keys = 0, m = net.n_embedded
    for row in range(n_rows):
        loops.sum_rows(
            sizes[row], m, amounts + n_keys, keys + n_keys, shift, net.table, sums + row * m
        )
        n_keys += sizes[row]
    return n_keys


def forward(state, sizes, str activation, table, dense, bags, int column_bits, out):
    """``Network.outputs``, for as many of the first versions as ``out`` is long."""
    cdef count n_versions = length(out), n_rows = length(dense)
    cdef Stack net = checked_stack(state, n_versions, sizes, activation, table, False)
    cdef count n_inputs = net.sizes[0], n_outputs = net.sizes[net.n_layers]
    cdef const float *x = <const float *>data(dense, F32, n_rows * n_inputs)
    cdef float *outputs = <float *>data(out, F32, n_versions * n_rows * n_outputs, True)
    cdef Bags used = checked_bags(bags, n_rows)
    if used.sizes:
        indices(bags[1], used.n_keys, net.n_slots, column_bits)
    cdef count size = min(n_rows, BLOCK_ROWS if BLOCK_ROWS * net.n_parameters < BLAS_WORK else 1024)
    cdef cnp.ndarray room = empty(F32, size * (2 * net.widest + net.n_embedded))
    cdef float *units = <float *>room.data
    cdef float *extra = units + 2 * size * net.widest if used.sizes else NULL
    cdef const float *below
    cdef float *above
    cdef count start = 0, key = 0, n, version, layer
    thread = release_gil(n_rows * net.n_parameters // 2)
    while start < n_rows:
        n = min(size, n_rows - start)
        if extra:
            key += embed(
                &net, n, used.sizes + start, used.keys + key, used.amounts + key, column_bits,
                extra,
            )
        for version in range(n_versions):
            below = x + start * n_inputs
            for layer in range(net.n_layers):
                above = units + layer % 2 * size * net.widest
                if layer + 1 == net.n_layers:
                    above = outputs + (version * n_rows + start) * n_outputs
                layer_forward(
                    &net, net.state + version * net.n_parameters, layer, n, below, extra, above
                )
                below = above
        start += n
    take_gil(thread)
