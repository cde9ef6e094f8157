// The kernels that image_kernels.py specifies.

// A row is an image, and each of its `columns` is the place of a patch.
BY_ROW patches(Size rows, Size columns, Size channels, Size height, Size width, Size side,
               const float* images /* rows * channels * height * width */,
               float* out /* rows * channels * side * side * columns */, float least) {
    const Size area = side * side, across = width - side + 1;
    FOR_EACH_ROW(row) ALONG(row, place) {
        float* patch = out + row * channels * area * columns + place;
        float squares = 0;
        for (Size channel = 0; channel < channels; ++channel) {
            const float* corner = images + (row * channels + channel) * height * width
                                  + place / across * width + place % across;
            float mean = 0;
            for (Size i = 0; i < area; ++i) mean += corner[i / side * width + i % side];
            mean /= area;
            for (Size i = 0; i < area; ++i) {
                const float value = corner[i / side * width + i % side] - mean;
                patch[(channel * area + i) * columns] = value;
                squares += value * value;
            }
        }
        const float factor = 1 / sqrtf(squares / (channels * area) + least);
        for (Size i = 0; i < channels * area; ++i) patch[i * columns] *= factor;
    }
}

// A row is an image's responses to all filters. Unlike fmaxf, the comparisons keep a NaN.
BY_ROW both_signs(Size rows, Size columns, const float* responses /* rows * columns */,
                  float* out /* rows * 2 * columns */, float threshold) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        const float response = responses[row * columns + column];
        out[2 * row * columns + column] = response < threshold ? threshold : response;
        out[(2 * row + 1) * columns + column] = -response < threshold ? threshold : -response;
    }
}

BY_ROW strongest(Size rows, Size columns, const float* responses /* rows * columns */,
                 float* out /* rows * columns */, int kept) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        const float* own = responses + row * columns;
        const float size = fmaxf(fabsf(own[column]), 0);
        int larger = 0;
        for (Size other = 0; other < columns && larger < kept; ++other) {
            larger += fabsf(own[other]) > size;
        }
        out[row * columns + column] = larger < kept;
    }
}
