// The kernels that stream_kernels.py specifies.

// Each of the `columns` inputs reads one of the `width` columns of the values. The line is worked
// out in float64, where a timestamp keeps its seconds.
template <typename T>
__device__ void ramps(Size rows, Size columns, Size width, const T* values, const int64* sources,
                      const double* coding, float* out) {
    const double *centre = coding, *slope = coding + columns, *low = coding + 2 * columns,
                 *high = coding + 3 * columns, *blank = coding + 4 * columns;
    FOR_EACH_ROW(row) ALONG(row, column) {
        const int64 source = sources[column];
        float input = blank[column];
        if (source >= 0 && source < width) {  // a damaged file must not read past the row
            const float line = (values[row * width + source] - centre[column]) * slope[column];
            if (line == line) input = fminf(fmaxf(line, low[column]), high[column]);
        }
        out[row * columns + column] = input;
    }
}

BY_ROW ramps_float32(Size rows, Size columns, Size width, const float* values /* rows * width */,
                     const int64* sources /* columns */, const double* coding /* 5 * columns */,
                     float* out /* rows * columns */) {
    ramps(rows, columns, width, values, sources, coding, out);
}

BY_ROW ramps_float64(Size rows, Size columns, Size width, const double* values /* rows * width */,
                     const int64* sources /* columns */, const double* coding /* 5 * columns */,
                     float* out /* rows * columns */) {
    ramps(rows, columns, width, values, sources, coding, out);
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
