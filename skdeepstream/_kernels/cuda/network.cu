// The kernels that network_kernels.py specifies, and the product of a sparse matrix.

// The entries of a row run from its start to its stop. One thread adds them up, in their order.
BY_ROW sparse_product(Size rows, Size columns, Size depth, Size entries,
                      const int64* spans /* rows * 2 */, const int* places /* entries */,
                      const float* values /* entries */, const float* dense /* depth * columns */,
                      float* out /* rows * columns */) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        float sum = 0;
        for (Size entry = spans[2 * row]; entry < spans[2 * row + 1]; ++entry) {
            sum += values[entry] * dense[places[entry] * columns + column];
        }
        out[row * columns + column] = sum;
    }
}

BY_ROW activate(Size rows, Size columns, float* z /* rows * columns */,
                const float* bias /* columns */, int activation) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        float value = z[row * columns + column] + bias[column];
        if (activation == RELU) value = rectified(value);
        if (activation == LOGISTIC) value = sigmoid(value);
        if (activation == TANH) value = tanhf(value);
        z[row * columns + column] = value;
    }
}

BY_VALUE backpropagate(Size n, float* delta /* n */, const float* h /* n */, int activation) {
    FOR_EACH_VALUE(i) {
        const float output = h[i];
        float slope = 1;
        if (activation == RELU) slope = output > 0;
        if (activation == LOGISTIC) slope = output * (1 - output);
        if (activation == TANH) slope = 1 - output * output;
        delta[i] *= slope;
    }
}

BY_COLUMN column_sums(Size rows, Size columns, const float* x /* rows * columns */,
                      float* out /* columns */) {
    FOR_EACH_COLUMN(column) {
        float sum = 0;
        DOWN(column, row) sum += x[row * columns + column];
        sum = over_column(sum, Sum());
        if (LEADS_COLUMN(column)) out[column] = sum;
    }
}

BY_ROW softmax(Size rows, Size columns, float* z /* rows * columns */) {
    FOR_EACH_ROW(row) {
        const Size start = row * columns;
        float top = -3.402823466e38f, sum = 0;
        ALONG(row, column) top = fmaxf(top, z[start + column]);
        top = over_row(top, Largest());
        ALONG(row, column) sum += z[start + column] = expf(z[start + column] - top);
        sum = over_row(sum, Sum());
        ALONG(row, column) z[start + column] /= sum;
    }
}

BY_ROW reconstruction_delta(Size rows, Size columns, float* z /* rows * columns */,
                            const float* bias /* columns */,
                            const float* target /* rows * columns */,
                            const float* weights /* rows */, float factor, int logistic) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        const Size i = row * columns + column;
        const float value = z[i] + bias[column];
        z[i] = ((logistic ? sigmoid(value) : value) - target[i]) * (weights[row] * factor);
    }
}

BY_ROW reconstruction_loss(Size rows, Size columns, const float* z /* rows * columns */,
                           const float* bias /* columns */,
                           const float* target /* rows * columns */, float* out /* rows */,
                           int logistic) {
    FOR_EACH_ROW(row) {
        float sum = 0;
        ALONG(row, column) {
            const Size i = row * columns + column;
            const float value = z[i] + bias[column], gap = value - target[i];
            sum += logistic ? softplus(value) - value * target[i] : 0.5f * gap * gap;
        }
        sum = over_row(sum, Sum());
        if (LEADS_ROW(row)) out[row] = sum;
    }
}

BY_VALUE sgd_step(Size n, float* weights /* n */, const float* gradient /* n */, float rate) {
    FOR_EACH_VALUE(i) weights[i] -= rate * gradient[i];
}

// The steps read everything before they write anything, so that the loads overlap.
BY_VALUE rmsprop_step(Size n, float* weights /* n */, const float* gradient /* n */,
                      float* square /* n */, float rate, float decay) {
    FOR_EACH_VALUE(i) {
        const float w = weights[i], g = gradient[i];
        const float s = decay * square[i] + (g * g + MOMENT_FLOOR);
        square[i] = s;
        weights[i] = w - rate * (g / sqrtf(s));
    }
}

BY_VALUE adam_step(Size n, float* weights /* n */, const float* gradient /* n */,
                   float* total /* n */, float* square /* n */, float rate, float momentum,
                   float decay) {
    FOR_EACH_VALUE(i) {
        const float w = weights[i], g = gradient[i] + TOTAL_FLOOR;
        const float t = momentum * total[i] + g, s = decay * square[i] + (g * g + MOMENT_FLOOR);
        total[i] = t;
        square[i] = s;
        weights[i] = w - rate * (t / sqrtf(s));
    }
}

BY_VALUE blend(Size n, float* average /* n */, const float* current /* n */, float share) {
    FOR_EACH_VALUE(i) average[i] += share * (current[i] - average[i]);
}
