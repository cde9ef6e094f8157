/* The loops that gain from vector instructions. They trust their sizes: the callers check them. */
#ifndef SKDEEPSTREAM_KERNELS_H
#define SKDEEPSTREAM_KERNELS_H

#include <stddef.h>
#include <stdint.h>

typedef ptrdiff_t count;

typedef struct {
    const char *name;
    /* c (n x m) = a (n x depth) @ b (depth x m), added to c if asked. a[i, k] lies at
       i * a_row + k * a_step, so that it may be transposed. */
    void (*product)(count n, count m, count depth, const float *a, count a_row, count a_step,
                    const float *b, float *c, int add);
    float (*dot)(count n, const float *a, const float *b);
    /* y += factor * x */
    void (*add_scaled)(count n, float factor, const float *x, float *y);
    /* The sum of n rows of a table of width m, at places >> shift, times amounts unless NULL. */
    void (*sum_rows)(count n, count m, const float *table, const int64_t *places, int shift,
                     const float *amounts, float *out);
    /* y *= x */
    void (*multiply)(count n, const float *x, float *y);
    /* x *= x */
    void (*square)(count n, float *x);
    /* z = max(z + bias, 0) for each of n rows; NaN stays. */
    void (*rectify)(count n, count m, const float *bias, float *z);
    /* delta *= factor * (code > 0) */
    void (*pass_active)(count n, const float *code, float factor, float *delta);
    /* code *= factor * (noise >= threshold) */
    void (*drop)(count n, const unsigned char *noise, int threshold, float factor, float *code);
    void (*rmsprop)(count n, const float *gradient, float rate, float decay, float floor,
                    float *square, float *weights);
    void (*blend)(count n, const float *current, float share, float *average);
    /* (floor + weights @ sqrt(|query - keys|)) ** -12, for keys of shape (n_columns, n_places). */
    void (*closeness)(count n_columns, count n_places, const float *query, const float *keys,
                      const float *weights, float floor, float *out);
    /* x, or NaN where it lies outside [low, high]. */
    void (*fence)(count n, const double *x, const double *low, const double *high, double *out);
    /* clip((x - centre) * factor, low, high), with NaN as 0. */
    void (*standardise)(count n, const double *x, const double *centre, const double *factor,
                        float low, float high, float *out);
    /* The same for n_bins copies of each x, within +-limit, and less the mean unless it is 0. */
    void (*ramps)(count n, count n_bins, const double *x, const double *centre,
                  const double *slope, const float *mean, float limit, float *out);
} Kernels;

/* Those that this processor can run, fastest first; NULL past the last. */
const Kernels *available_kernels(int rank);

#endif
