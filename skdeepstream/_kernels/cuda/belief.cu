// The kernels that belief_kernels.py specifies.

BY_VALUE bernoulli(Size n, const float* p /* n */, float* out /* n */, uint64 seed) {
    FOR_EACH_VALUE(i) out[i] = fraction(noise(seed, i)) < p[i];
}

// Box and Muller's transform.
BY_VALUE gaussian(Size n, float* out /* n */, uint64 seed) {
    FOR_EACH_VALUE(i) {
        const uint64 bits = noise(seed, i);
        out[i] = sqrtf(-2 * logf(1 - fraction(bits))) * cospif(2 * fraction(bits >> 32));
    }
}

BY_ROW softplus_sums(Size rows, Size columns, const float* z /* rows * columns */,
                     const float* bias /* columns */, float* out /* rows */) {
    FOR_EACH_ROW(row) {
        float sum = 0;
        ALONG(row, column) sum += softplus(z[row * columns + column] + bias[column]);
        sum = over_row(sum, Sum());
        if (LEADS_ROW(row)) out[row] = sum;
    }
}

BY_COLUMN contrast(Size rows, Size columns, float* phases /* 2 * rows * columns */,
                   const float* shares /* rows */, float* mean /* columns */,
                   float* change /* columns */, float rate, int centre) {
    float *data = phases, *model = phases + rows * columns;
    FOR_EACH_COLUMN(column) {
        float data_mean = 0, model_mean = 0;
        DOWN(column, row) {
            data_mean += shares[row] * data[row * columns + column];
            model_mean += shares[row] * model[row * columns + column];
        }
        data_mean = over_column(data_mean, Sum());
        model_mean = over_column(model_mean, Sum());
        if (LEADS_COLUMN(column)) {
            mean[column] = 0.5f * (data_mean + model_mean);
            change[column] = rate * (data_mean - model_mean);
        }
        if (!centre) continue;
        DOWN(column, row) {
            const Size i = row * columns + column;
            const float scale = rate * shares[row], real = data[i], fantasy = model[i];
            data[i] = scale * (real - data_mean);
            model[i] = scale * (model_mean - fantasy);
        }
    }
}

BY_COLUMN enhance_visible_bias(Size rows, Size columns,
                               const float* weight_change /* rows * columns */,
                               const float* hidden_mean /* rows */, float* change /* columns */) {
    FOR_EACH_COLUMN(column) {
        float sum = 0;
        DOWN(column, row) sum += hidden_mean[row] * weight_change[row * columns + column];
        sum = over_column(sum, Sum());
        if (LEADS_COLUMN(column)) change[column] -= sum;
    }
}

BY_ROW enhance_hidden_bias(Size rows, Size columns,
                           const float* weight_change /* rows * columns */,
                           const float* visible_mean /* columns */, float* change /* rows */) {
    FOR_EACH_ROW(row) {
        float sum = 0;
        ALONG(row, column) sum += weight_change[row * columns + column] * visible_mean[column];
        sum = over_row(sum, Sum());
        if (LEADS_ROW(row)) change[row] -= sum;
    }
}

BY_VALUE irprop_step(Size n, float* weights /* n */, const float* gradient /* n */,
                     float* signs /* n */, float* steps /* n */, int backtrack) {
    FOR_EACH_VALUE(i) {
        const float g = gradient[i], last = signs[i];
        float w = weights[i], step = steps[i];
        float sign = g > 0 ? 1 : g < 0 ? -1 : g;  // 0 for 0, and NaN for NaN
        if (sign * last < 0) {
            if (backtrack) w += last * step;
            step = fmaxf(step * STEP_SHRINKAGE, SMALLEST_STEP);
            sign = 0;
        } else if (sign * last > 0) {
            step = fminf(step * STEP_GROWTH, LARGEST_STEP);
        }
        weights[i] = w - sign * step;
        signs[i] = sign;
        steps[i] = step;
    }
}
