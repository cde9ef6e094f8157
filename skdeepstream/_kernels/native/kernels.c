/* Compiles loops.h once for each instruction set, and chooses among them at run time. */

#include "kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define SET portable
#define LANES 4
#define TARGET
#include "loops.h"

#if defined(__x86_64__)
#include <immintrin.h>

static const int lane_masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
#define FIRST_LANES(n) _mm256_loadu_si256((const __m256i *)(lane_masks + 8 - (n)))

/* In pieces, because AMD's processors take dozens of cycles over a masked store. */
__attribute__((target("avx2"), always_inline)) static inline void store_first(float *p, int n,
                                                                              __m256 v) {
    __m128 half = _mm256_castps256_ps128(v);
    if (n & 8) _mm256_storeu_ps(p, v);
    if (n & 4) _mm_storeu_ps(p, half), half = _mm256_extractf128_ps(v, 1), p += 4;
    if (n & 2) _mm_storel_pi((__m64 *)p, half), half = _mm_movehl_ps(half, half), p += 2;
    if (n & 1) _mm_store_ss(p, half);
}

#define SET avx2
#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define LOAD_FIRST(p, n) _mm256_maskload_ps(p, FIRST_LANES(n))
#define STORE_FIRST store_first
#define ROUGH_RSQRT _mm256_rsqrt_ps
#include "loops.h"

#define SET avx512
#define LANES 16
#define TARGET __attribute__((target("avx512f,avx2,fma")))
#define LOAD_FIRST(p, n) _mm512_maskz_loadu_ps((1u << (n)) - 1, p)
#define STORE_FIRST(p, n, v) _mm512_mask_storeu_ps(p, (1u << (n)) - 1, v)
#define ROUGH_RSQRT _mm512_rsqrt14_ps
#include "loops.h"
#endif

const Loops *available_loops(int rank) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f") && rank-- == 0) return &loops_avx512;
        if (rank-- == 0) return &loops_avx2;
    }
#endif
    return rank == 0 ? &loops_portable : NULL;
}

unsigned flush_denormals(void) {
#if defined(__x86_64__)
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040); /* both results and operands */
    return mode;
#else
    return 0;
#endif
}

void restore_denormals(unsigned mode) {
#if defined(__x86_64__)
    _mm_setcsr(mode);
#endif
}
