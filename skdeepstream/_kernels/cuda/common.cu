// What all kernels share. launch.py joins the files, and defines the constants in capitals that
// are not defined here. There is no #include, so NVRTC needs no header.
//
// launch.py reads each kernel's signature, which lists its sizes, then its arrays, each followed
// by its number of values, then its other scalars. The word before the name asks for a block shape:
//
//   BY_VALUE   for a size n: a line of threads.
//   BY_ROW     for sizes rows and columns: each line of threads (along x) takes one row.
//   BY_COLUMN  for sizes rows and columns: each file of threads (along y) takes one column.
//
// In all three, neighbouring threads touch neighbouring addresses. Both sides of a block are
// powers of two, and any number of blocks covers the data. Sums are taken in a fixed order, with
// no atomics, so one seed gives one result.

#define BY_VALUE extern "C" __global__ void
#define BY_ROW extern "C" __global__ void
#define BY_COLUMN extern "C" __global__ void

typedef long long Size;
typedef long long int64;
typedef unsigned long long uint64;

#define FOR_EACH_VALUE(i) \
    for (Size i = (Size)blockIdx.x * blockDim.x + threadIdx.x; i < n; \
         i += (Size)gridDim.x * blockDim.x)

// All threads of a block go round FOR_EACH_ROW and FOR_EACH_COLUMN equally often, because a
// reduction needs them all. So some get a row or column past the end, and its inner loop is empty.
#define FOR_EACH_ROW(row) \
    for (Size row = (Size)blockIdx.x * blockDim.y + threadIdx.y; row - threadIdx.y < rows; \
         row += (Size)gridDim.x * blockDim.y)
#define ALONG(row, column) \
    for (Size column = threadIdx.x; row < rows && column < columns; column += blockDim.x)
#define LEADS_ROW(row) (threadIdx.x == 0 && row < rows)

#define FOR_EACH_COLUMN(column) \
    for (Size column = (Size)blockIdx.x * blockDim.x + threadIdx.x; \
         column - threadIdx.x < columns; column += (Size)gridDim.x * blockDim.x)
#define DOWN(column, row) \
    _Pragma("unroll 4") \
    for (Size row = threadIdx.y, end = column < columns ? rows : 0; row < end; row += blockDim.y)
#define LEADS_COLUMN(column) (threadIdx.y == 0 && column < columns)

struct Sum {
    template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};
struct Largest {
    template <typename T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};
struct Smallest {
    template <typename T> __device__ T operator()(T a, T b) const { return a < b ? a : b; }
};

// Combines the values of `count` threads that lie `stride` apart, and gives each the result.
template <typename T, typename Combine>
__device__ T reduce(T value, Combine combine, int place, int count, int stride) {
    __shared__ T cells[MAX_THREADS];
    const int own = threadIdx.y * blockDim.x + threadIdx.x;
    cells[own] = value;
    __syncthreads();
    for (int half = count / 2; half > 0; half /= 2) {
        if (place < half) cells[own] = combine(cells[own], cells[own + half * stride]);
        __syncthreads();
    }
    value = cells[own - place * stride];
    __syncthreads();  // the next reduction reuses the cells
    return value;
}

template <typename T, typename Combine> __device__ T over_row(T value, Combine combine) {
    return reduce(value, combine, threadIdx.x, blockDim.x, 1);
}

template <typename T, typename Combine> __device__ T over_column(T value, Combine combine) {
    return reduce(value, combine, threadIdx.y, blockDim.y, blockDim.x);
}

// Output i of SplitMix64 (Steele, Lea and Flood, 2014). It needs no state on the device, and does
// not depend on which thread asks.
__device__ inline uint64 noise(uint64 seed, Size i) {
    uint64 bits = seed + (i + 1) * 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
    return bits ^ (bits >> 31);
}

// The lowest 24 bits, as a number in [0, 1).
__device__ inline float fraction(uint64 bits) { return (unsigned)(bits & 0xFFFFFF) / 16777216.f; }

__device__ inline float sigmoid(float z) { return 1 / (1 + expf(-z)); }

// Unlike fmaxf, this keeps a NaN, by which divergence is noticed.
__device__ inline float rectified(float z) { return z < 0 ? 0 : z; }

__device__ inline float softplus(float z) { return rectified(z) + log1pf(expf(-fabsf(z))); }
