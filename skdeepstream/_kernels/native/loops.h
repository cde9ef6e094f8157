/* The loops of kernels.h for one instruction set, which SET, LANES and TARGET describe.
   LOAD_FIRST and STORE_FIRST, if defined, touch only the first lanes of a vector, and ROUGH_RSQRT
   estimates 1 / sqrt. */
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

#define LANES_OF(v) ((v) + 1 < n_vectors ? LANES : last_lanes)
/* Covers a row of m values with STRIP(n_vectors, last_lanes), each of which starts at j. */
#define ONE_ROW_IN_STRIPS(STRIP)                                                               \
    do {                                                                                       \
        count j = 0;                                                                           \
        for (; j + 8 * LANES <= m; j += 8 * LANES) STRIP(8, LANES);                            \
        for (; j + 4 * LANES <= m; j += 4 * LANES) STRIP(4, LANES);                            \
        if (m - j > 3 * LANES) STRIP(4, (int)(m - j - 3 * LANES));                             \
        else if (m - j > 2 * LANES) STRIP(3, (int)(m - j - 2 * LANES));                        \
        else if (m - j > LANES) STRIP(2, (int)(m - j - LANES));                                \
        else if (m > j) STRIP(1, (int)(m - j));                                                \
    } while (0)

/* Some rows and vectors of a product, summed in registers. The last vector may be partial. */
INLINE void OWN(tile)(const int n_rows, const int n_vectors, int last_lanes, count m, count depth,
                      const float *a, count a_row, count a_step, const float *b, float *c,
                      int add) {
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
#define ROW_STRIP(n_vectors, last_lanes) TILE(1, n_vectors, last_lanes)
    for (i = n_tiled; i < n; i++) ONE_ROW_IN_STRIPS(ROW_STRIP);
#undef ROW_STRIP
#undef STRIP
#undef TILE
}

/* Runs the statements after ``n`` for each vector of n values, with its start i and its lanes. */
#define EACH_VECTOR(n, ...)                                                                    \
    do {                                                                                       \
        count i = 0;                                                                           \
        for (const int lanes = LANES; i + LANES <= (n); i += LANES) { __VA_ARGS__; }           \
        if (i < (n)) { const int lanes = (int)((n) - i); __VA_ARGS__; }                        \
    } while (0)
#define GET(p) OWN(load)((p) + i, lanes)
#define PUT(p, v) OWN(store)((p) + i, lanes, v)

/* 1 / sqrt(x) for x > 0. An estimate and one Newton step are several times quicker than a root. */
INLINE vector OWN(rsqrt)(vector x) {
#ifdef ROUGH_RSQRT
    const vector rough = ROUGH_RSQRT(x);
    return rough * (1.5f - 0.5f * (x * rough) * rough);
#else
    return 1 / (vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

/* exp(x) = 2**n * exp(rest), by a series in the rest. Unlike expf, a loop of it vectorises. */
INLINE float OWN(exp)(float x) {
    const float rounder = 12582912; /* adding it leaves a whole number in the lowest bits */
    const float inside = x < -87 ? -87 : x > 88 ? 88 : x;
    union { float value; uint32_t bits; } power = {inside * 1.44269504f + rounder};
    const float n = power.value - rounder, r = inside - n * 0.693359375f + n * 2.12194440e-4f;
    const float high = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
    power.bits = (power.bits + 127) << 23;
    return x < -87 ? 0 : power.value * (1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * high))));
}

TARGET static float OWN(dot)(count n, const float *a, const float *b) {
    vector sums = {0};
    EACH_VECTOR(n, sums += GET(a) * GET(b));
    float lanes[LANES];
    memcpy(lanes, &sums, sizeof(lanes));
    UNROLLED for (int half = LANES / 2; half; half /= 2)
        UNROLLED for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    return lanes[0];
}

TARGET static void OWN(add_rows)(count n, count m, float factor, const float *x, count x_row,
                                 float *y, count y_row) {
    for (; n; n--, x += x_row, y += y_row) EACH_VECTOR(m, PUT(y, GET(y) + factor * GET(x)));
}

/* Some vectors of sum_rows, summed in registers. The last may be partial. */
INLINE void OWN(sum_strip)(const int n_vectors, int last_lanes, count n, count m,
                           const float *amounts, const int64_t *places, int shift,
                           const float *table, float *out) {
    vector sums[8] = {{0}};
    for (count k = 0; k < n; k++) {
        const float *row = table + (places[k] >> shift) * m;
        UNROLLED for (int v = 0; v < n_vectors; v++)
            sums[v] += amounts[k] * OWN(load)(row + v * LANES, LANES_OF(v));
    }
    UNROLLED for (int v = 0; v < n_vectors; v++) OWN(store)(out + v * LANES, LANES_OF(v), sums[v]);
}

TARGET static void OWN(sum_rows)(count n, count m, const float *amounts, const int64_t *places,
                                 int shift, const float *table, float *out) {
#define STRIP(n_vectors, last_lanes)                                                           \
    OWN(sum_strip)(n_vectors, last_lanes, n, m, amounts, places, shift, table + j, out + j)
    ONE_ROW_IN_STRIPS(STRIP);
#undef STRIP
}

TARGET static void OWN(scale)(count n, float factor, float *x) {
    EACH_VECTOR(n, PUT(x, factor * GET(x)));
}

TARGET static void OWN(multiply)(count n, const float *x, float *y) {
    EACH_VECTOR(n, PUT(y, GET(x) * GET(y)));
}

TARGET static void OWN(exponentiate)(count n, float *x) {
    for (count i = 0; i < n; i++) x[i] = OWN(exp)(x[i]);
}

TARGET static void OWN(activate)(int activation, count n, float *z) {
    if (activation == RELU) /* NaN stays */
        for (count i = 0; i < n; i++) z[i] = z[i] < 0 ? 0 : z[i];
    else if (activation == LOGISTIC)
        for (count i = 0; i < n; i++) z[i] = 1 / (1 + OWN(exp)(-z[i]));
    else if (activation == TANH)
        for (count i = 0; i < n; i++) z[i] = 1 - 2 / (1 + OWN(exp)(2 * z[i]));
}

TARGET static void OWN(through_activation)(int activation, count n, const float *restrict units,
                                           float *restrict slope) {
    if (activation == RELU)
        for (count i = 0; i < n; i++) slope[i] *= units[i] > 0 ? 1.f : 0.f;
    else if (activation == LOGISTIC)
        for (count i = 0; i < n; i++) slope[i] *= units[i] * (1 - units[i]);
    else if (activation == TANH)
        for (count i = 0; i < n; i++) slope[i] *= 1 - units[i] * units[i];
}

TARGET static void OWN(drop)(count n, const uint8_t *restrict kept, float factor,
                             const float *restrict x, float *restrict out) {
    for (count i = 0; i < n; i++) out[i] = x[i] * (kept[i] ? factor : 0);
}

TARGET static void OWN(rmsprop)(count n, const float *gradient, float rate, float decay,
                                float floor, float *square, float *weights) {
    EACH_VECTOR(n, const vector g = GET(gradient), sum = decay * GET(square) + (g * g + floor);
                PUT(square, sum); PUT(weights, GET(weights) - rate * (g * OWN(rsqrt)(sum))));
}

TARGET static void OWN(adam)(count n, const float *gradient, float rate, float decay, float floor,
                             float momentum, float *total, float *square, float *weights) {
    const float least = floor * sqrtf(floor);
    EACH_VECTOR(n, const vector g = GET(gradient) + least, along = momentum * GET(total) + g,
                                sum = decay * GET(square) + (g * g + floor);
                PUT(total, along); PUT(square, sum);
                PUT(weights, GET(weights) - rate * (along * OWN(rsqrt)(sum))));
}

TARGET static void OWN(shrink_and_blend)(count n, float kept, float share, float *live,
                                         float *average) {
    EACH_VECTOR(n, const vector now = kept * GET(live), old = GET(average); PUT(live, now);
                PUT(average, old + share * (now - old)));
    if (share == 1) memcpy(average, live, n * sizeof(float)); /* without the rounding */
}

TARGET static void OWN(closeness)(count n_columns, count n_places, const float *query,
                                  const float *keys, const float *weights, float floor, int power,
                                  float *out) {
    typedef int32_t bits __attribute__((vector_size(4 * LANES)));
    EACH_VECTOR(
        n_places, vector distance = (vector){0} + floor, closeness = (vector){0} + 1;
        for (count c = 0; c < n_columns; c++) {
            const vector gap = (vector)((bits)(GET(keys + c * n_places) - query[c]) & INT32_MAX);
            distance += weights[c] * gap * OWN(rsqrt)(gap + FLT_MIN);
        }
        distance = 1 / distance;
        for (int left = power; left; left /= 2, distance *= distance)
            if (left % 2) closeness *= distance;
        PUT(out, closeness));
}

TARGET static void OWN(ramps)(count n, const double *restrict row, const int64_t *restrict columns,
                              const double *restrict coding, double *restrict x,
                              float *restrict out) {
    const double *centre = coding, *slope = centre + n, *low = slope + n, *high = low + n;
    const double *blank = high + n;
    for (count i = 0; i < n; i++) x[i] = row[columns[i]];
    for (count i = 0; i < n; i++) {
        const double line = (x[i] - centre[i]) * slope[i], instead = blank[i];
        const double raised = line < low[i] ? low[i] : line;
        const double clipped = raised > high[i] ? high[i] : raised;
        out[i] = (float)(line == line ? clipped : instead);
    }
}

static const Loops OWN(loops) = {
    QUOTE(SET), OWN(product), OWN(dot), OWN(add_rows), OWN(sum_rows), OWN(scale), OWN(multiply),
    OWN(exponentiate), OWN(activate), OWN(through_activation), OWN(drop), OWN(rmsprop), OWN(adam),
    OWN(shrink_and_blend), OWN(closeness), OWN(ramps),
};

#undef vector
#undef SET
#undef LANES
#undef TARGET
#undef LOAD_FIRST
#undef STORE_FIRST
#undef ROUGH_RSQRT
