/* The kernels of kernels.h for one instruction set, which SET, LANES and TARGET describe.
   LOAD_FIRST and STORE_FIRST, if defined, touch only the first lanes of a vector. */
#define JOIN_(name, set) name##_##set
#define JOIN(name, set) JOIN_(name, set)
#define OWN(name) JOIN(name, SET)
#define QUOTE_(set) #set
#define QUOTE(set) QUOTE_(set)
#define INLINE TARGET static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")
#define vector OWN(vector)

typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE vector OWN(load)(const float *p, int n_lanes) {
    if (__builtin_constant_p(n_lanes) && n_lanes == LANES) return *(const vector *)p;
#ifdef LOAD_FIRST
    return LOAD_FIRST(p, n_lanes);
#else
    return (vector){p[0], n_lanes > 1 ? p[1] : 0, n_lanes > 2 ? p[2] : 0, n_lanes > 3 ? p[3] : 0};
#endif
}

INLINE void OWN(store)(float *p, int n_lanes, vector v) {
    if (__builtin_constant_p(n_lanes) && n_lanes == LANES) {
        *(vector *)p = v;
        return;
    }
#ifdef STORE_FIRST
    STORE_FIRST(p, n_lanes, v);
#else
    memcpy(p, &v, n_lanes * sizeof(float));
#endif
}

/* Some rows and vectors of a product, summed in registers. The last vector may be partial. */
INLINE void OWN(tile)(const int n_rows, const int n_vectors, int last_lanes, count m, count depth,
                      const float *a, count a_row, count a_step, const float *b, float *c,
                      int add) {
#define LANES_OF(v) ((v) + 1 < n_vectors ? LANES : last_lanes)
    vector sums[6][8], row[8];
    UNROLLED for (int r = 0; r < n_rows; r++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
            sums[r][v] = add ? OWN(load)(c + r * m + v * LANES, LANES_OF(v)) : (vector){0};
    for (count k = 0; k < depth; k++, a += a_step, b += m) {
        UNROLLED for (int v = 0; v < n_vectors; v++) row[v] = OWN(load)(b + v * LANES, LANES_OF(v));
        UNROLLED for (int r = 0; r < n_rows; r++)
            UNROLLED for (int v = 0; v < n_vectors; v++) sums[r][v] += a[r * a_row] * row[v];
    }
    UNROLLED for (int r = 0; r < n_rows; r++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
            OWN(store)(c + r * m + v * LANES, LANES_OF(v), sums[r][v]);
#undef LANES_OF
}

TARGET static void OWN(product)(count n, count m, count depth, const float *a, count a_row,
                                count a_step, const float *b, float *c, int add) {
#define TILE(n_rows, n_vectors, last_lanes)                                                    \
    OWN(tile)(n_rows, n_vectors, last_lanes, m, depth, a + i * a_row, a_row, a_step, b + j,    \
              c + i * m + j, add)
#define STRIP(n_vectors, last_lanes)                                                           \
    do {                                                                                       \
        for (i = 0; i + 6 <= n; i += 6) TILE(6, n_vectors, last_lanes);                        \
        if (i < n_tiled) TILE(3, n_vectors, last_lanes);                                       \
    } while (0)
    const count n_tiled = n - n % 3;
    count i, j = 0;
    if (n_tiled) {
        /* Only AVX-512 has the registers for strips of four vectors. */
        for (; LANES == 16 && j + 4 * LANES <= m; j += 4 * LANES) STRIP(4, LANES);
        for (; j + 2 * LANES <= m; j += 2 * LANES) STRIP(2, LANES);
        if (m - j > LANES) STRIP(2, (int)(m - j - LANES));
        else if (m > j) STRIP(1, (int)(m - j));
    }
    for (i = n_tiled; i < n; i++) {
        for (j = 0; j + 8 * LANES <= m; j += 8 * LANES) TILE(1, 8, LANES);
        for (; j + 4 * LANES <= m; j += 4 * LANES) TILE(1, 4, LANES);
        if (m - j > 3 * LANES) TILE(1, 4, (int)(m - j - 3 * LANES));
        else if (m - j > 2 * LANES) TILE(1, 3, (int)(m - j - 2 * LANES));
        else if (m - j > LANES) TILE(1, 2, (int)(m - j - LANES));
        else if (m > j) TILE(1, 1, (int)(m - j));
    }
#undef STRIP
#undef TILE
}

TARGET static float OWN(dot)(count n, const float *a, const float *b) {
    vector sums = {0};
    count i = 0;
    for (; i + LANES <= n; i += LANES) sums += OWN(load)(a + i, LANES) * OWN(load)(b + i, LANES);
    if (i < n) sums += OWN(load)(a + i, (int)(n - i)) * OWN(load)(b + i, (int)(n - i));
    float lanes[LANES];
    memcpy(lanes, &sums, sizeof(lanes));
    UNROLLED for (int half = LANES / 2; half; half /= 2)
        UNROLLED for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    return lanes[0];
}

TARGET static void OWN(add_scaled)(count n, float factor, const float *restrict x,
                                   float *restrict y) {
    count i = 0;
    for (; i + LANES <= n; i += LANES)
        OWN(store)(y + i, LANES, OWN(load)(y + i, LANES) + factor * OWN(load)(x + i, LANES));
    const int rest = (int)(n - i);
    if (rest) OWN(store)(y + i, rest, OWN(load)(y + i, rest) + factor * OWN(load)(x + i, rest));
}

INLINE void OWN(sum_strip)(const int n_vectors, int n_lanes, count n, count m, const float *table,
                           const int64_t *places, int shift, const float *amounts, float *out) {
    vector sums[4] = {{0}};
    for (count k = 0; k < n; k++) {
        const float *row = table + (places[k] >> shift) * m, amount = amounts ? amounts[k] : 1;
        UNROLLED for (int v = 0; v < n_vectors; v++)
            sums[v] += amount * OWN(load)(row + v * LANES, n_lanes);
    }
    UNROLLED for (int v = 0; v < n_vectors; v++) OWN(store)(out + v * LANES, n_lanes, sums[v]);
}

TARGET static void OWN(sum_rows)(count n, count m, const float *table, const int64_t *places,
                                 int shift, const float *amounts, float *out) {
#define STRIP(n_vectors, n_lanes)                                                              \
    OWN(sum_strip)(n_vectors, n_lanes, n, m, table + j, places, shift, amounts, out + j)
    count j = 0;
    for (; j + 4 * LANES <= m; j += 4 * LANES) STRIP(4, LANES);
    for (; j + LANES <= m; j += LANES) STRIP(1, LANES);
    if (j < m) STRIP(1, (int)(m - j));
#undef STRIP
}

TARGET static void OWN(multiply)(count n, const float *restrict x, float *restrict y) {
    for (count i = 0; i < n; i++) y[i] *= x[i];
}

TARGET static void OWN(square)(count n, float *x) {
    for (count i = 0; i < n; i++) x[i] *= x[i];
}

TARGET static void OWN(rectify)(count n, count m, const float *restrict bias, float *restrict z) {
    for (count i = 0; i < n; i++, z += m)
        for (count j = 0; j < m; j++) {
            float sum = z[j] + bias[j];
            z[j] = sum < 0 ? 0 : sum;
        }
}

TARGET static void OWN(pass_active)(count n, const float *restrict code, float factor,
                                    float *restrict delta) {
    for (count i = 0; i < n; i++) delta[i] *= code[i] > 0 ? factor : 0;
}

TARGET static void OWN(drop)(count n, const unsigned char *restrict noise, int threshold,
                             float factor, float *restrict code) {
    for (count i = 0; i < n; i++) code[i] *= noise[i] >= threshold ? factor : 0;
}

TARGET static void OWN(rmsprop)(count n, const float *restrict gradient, float rate, float decay,
                                float floor, float *restrict square, float *restrict weights) {
    for (count i = 0; i < n; i++) {
        square[i] = decay * square[i] + (gradient[i] * gradient[i] + floor);
        weights[i] -= rate * (gradient[i] / sqrtf(square[i]));
    }
}

TARGET static void OWN(blend)(count n, const float *restrict current, float share,
                              float *restrict average) {
    for (count i = 0; i < n; i++) average[i] += share * (current[i] - average[i]);
}

TARGET static void OWN(closeness)(count n_columns, count n_places, const float *query,
                                  const float *restrict keys, const float *weights, float floor,
                                  float *restrict out) {
    for (count p = 0; p < n_places; p++) out[p] = floor;
    for (count c = 0; c < n_columns; c++, keys += n_places) {
        const float value = query[c], weight = weights[c];
        for (count p = 0; p < n_places; p++) out[p] += weight * sqrtf(fabsf(value - keys[p]));
    }
    for (count p = 0; p < n_places; p++) {
        float inverse = 1 / out[p], cube = inverse * inverse * inverse, sixth = cube * cube;
        out[p] = sixth * sixth;
    }
}

TARGET static void OWN(fence)(count n, const double *restrict x, const double *restrict low,
                              const double *restrict high, double *restrict out) {
    for (count i = 0; i < n; i++) out[i] = (x[i] < low[i]) | (x[i] > high[i]) ? NAN : x[i];
}

INLINE float OWN(clipped)(float x, float low, float high) {
    x = x == x ? x : 0;
    x = x < low ? low : x;
    return x > high ? high : x;
}

TARGET static void OWN(standardise)(count n, const double *restrict x,
                                    const double *restrict centre, const double *restrict factor,
                                    float low, float high, float *restrict out) {
    for (count i = 0; i < n; i++)
        out[i] = OWN(clipped)((float)((x[i] - centre[i]) * factor[i]), low, high);
}

TARGET static void OWN(ramps)(count n, count n_bins, const double *restrict x,
                              const double *restrict centre, const double *restrict slope,
                              const float *restrict mean, float limit, float *restrict out) {
    for (count c = 0; c < n; c++) {
        count i = c * n_bins;
        for (; i + 4 <= (c + 1) * n_bins; i += 4)
            for (count k = i; k < i + 4; k++) out[k] = (float)((x[c] - centre[k]) * slope[k]);
        for (; i < (c + 1) * n_bins; i++) out[i] = (float)((x[c] - centre[i]) * slope[i]);
    }
    for (count i = 0; i < n * n_bins; i++) {
        float ramp = OWN(clipped)(out[i], -limit, limit), centred = ramp - mean[i];
        out[i] = ramp != 0 ? centred : 0;
    }
}

static const Kernels OWN(kernels) = {
    QUOTE(SET), OWN(product), OWN(dot), OWN(add_scaled), OWN(sum_rows), OWN(multiply), OWN(square),
    OWN(rectify), OWN(pass_active), OWN(drop), OWN(rmsprop), OWN(blend), OWN(closeness), OWN(fence),
    OWN(standardise), OWN(ramps),
};

#undef vector
#undef SET
#undef LANES
#undef TARGET
#undef LOAD_FIRST
#undef STORE_FIRST
