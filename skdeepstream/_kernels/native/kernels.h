/* The loops that gain from vector instructions. They trust their sizes: the callers check them. */
#ifndef SKDEEPSTREAM_KERNELS_H
#define SKDEEPSTREAM_KERNELS_H

#include <stddef.h>
#include <stdint.h>

typedef ptrdiff_t count;
enum { IDENTITY, LOGISTIC, RELU, TANH };

typedef struct {
    const char *name;
    /* c (n x m) = a (n x depth) @ b (depth x m), added to c if asked. a[i, k] lies at
       i * a_row + k * a_step, so that it may be transposed. */
    void (*product)(count n, count m, count depth, const float *a, count a_row, count a_step,
                    const float *b, float *c, int add);
    float (*dot)(count n, const float *a, const float *b);
    /* y += factor * x, for n rows of m values. Rows lie x_row and y_row apart, which may be 0. */
    void (*add_rows)(count n, count m, float factor, const float *x, count x_row, float *y,
                     count y_row);
    /* out = amounts @ table[places >> shift], for n places in a table with rows of m values. */
    void (*sum_rows)(count n, count m, const float *amounts, const int64_t *places, int shift,
                     const float *table, float *out);
    /* x *= factor */
    void (*scale)(count n, float factor, float *x);
    /* y *= x */
    void (*multiply)(count n, const float *x, float *y);
    void (*exponentiate)(count n, float *x);
    void (*activate)(int activation, count n, float *z);
    /* slope *= the activation's slope where it gave these units */
    void (*through_activation)(int activation, count n, const float *units, float *slope);
    /* out = x * factor where kept, and x * 0 elsewhere */
    void (*drop)(count n, const uint8_t *kept, float factor, const float *x, float *out);
    void (*rmsprop)(count n, const float *gradient, float rate, float decay, float floor,
                    float *square, float *weights);
    void (*adam)(count n, const float *gradient, float rate, float decay, float floor,
                 float momentum, float *total, float *square, float *weights);
    /* live *= kept, and then average += share * (live - average) */
    void (*shrink_and_blend)(count n, float kept, float share, float *live, float *average);
    /* (floor + weights @ sqrt(|query - keys|)) ** -power, for keys of n_columns x n_places. */
    void (*closeness)(count n_columns, count n_places, const float *query, const float *keys,
                      const float *weights, float floor, int power, float *out);
    /* The n inputs of one row, as ``Backend.ramps`` gives them. x is room for n values. */
    void (*ramps)(count n, const double *row, const int64_t *columns, const double *coding,
                  double *x, float *out);
} Loops;

/* Those that this processor can run, fastest first; NULL past the last. */
const Loops *available_loops(int rank);

/* Numbers too close to 0 for a normal float are very slow on x86. This thread takes them for 0
   until the mode that is returned is restored. */
unsigned flush_denormals(void);
void restore_denormals(unsigned mode);

#endif
