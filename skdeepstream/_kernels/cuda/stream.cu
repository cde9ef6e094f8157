// The kernels that stream_kernels.py specifies.

// An index of length 0 stands for all rows.
template <typename T>
__device__ void standardise(Size rows, Size columns, Size indexed, const T* source,
                            const int64* index, const double* centre, const double* factor,
                            float* out, float limit) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        const double raw = source[(indexed ? index[row] : row) * columns + column];
        const float value = (raw - centre[column]) * factor[column];
        out[row * columns + column] = value == value ? fminf(fmaxf(value, -limit), limit) : 0;
    }
}

BY_ROW standardise_float32(Size rows, Size columns, Size stored, Size indexed,
                           const float* source /* stored * columns */,
                           const int64* index /* indexed */, const double* centre /* columns */,
                           const double* factor /* columns */, float* out /* rows * columns */,
                           float limit) {
    standardise(rows, columns, indexed, source, index, centre, factor, out, limit);
}

BY_ROW standardise_float64(Size rows, Size columns, Size stored, Size indexed,
                           const double* source /* stored * columns */,
                           const int64* index /* indexed */, const double* centre /* columns */,
                           const double* factor /* columns */, float* out /* rows * columns */,
                           float limit) {
    standardise(rows, columns, indexed, source, index, centre, factor, out, limit);
}

BY_ROW closeness(Size rows, Size columns, Size depth, const float* queries /* rows * depth */,
                 const float* keys /* depth * columns */, const float* relevance /* depth */,
                 float* out /* rows * columns */) {
    FOR_EACH_ROW(row) ALONG(row, column) {
        float distance = DISTANCE_FLOOR;
        for (Size k = 0; k < depth; ++k) {
            const float gap = queries[row * depth + k] - keys[k * columns + column];
            distance += relevance[k] * sqrtf(fabsf(gap));
        }
        out[row * columns + column] = powf(distance, -CLOSENESS_POWER);
    }
}

// The ranking is a single row. Each thread keeps its place at the best pair that is still open
// among its share of the ranking, and in each round the best of those is taken.
BY_ROW disjoint_pairs(Size rows, Size columns, Size units, Size wanted,
                      const int64* ranking /* rows * columns */, bool* taken /* units */,
                      int64* pairs /* 2 * wanted */) {
    FOR_EACH_ROW(row) {
        Size place = row < rows ? threadIdx.x : columns;
        for (Size pair = 0; pair < wanted; ++pair) {
            while (place < columns
                   && (taken[ranking[place] / units] || taken[ranking[place] % units])) {
                place += blockDim.x;
            }
            if (over_row(place, Smallest()) == place && place < columns) {
                const int64 first = ranking[place] / units, second = ranking[place] % units;
                pairs[pair] = first;
                pairs[wanted + pair] = second;
                taken[first] = taken[second] = true;
            }
            __syncthreads();
        }
    }
}
