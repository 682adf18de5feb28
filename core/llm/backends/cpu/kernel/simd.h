// The few operations that differ between processors. All else uses the compiler's vector types.
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512VNNI__)
#define LANES 16
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define LANES 8
#elif defined(__aarch64__)
#define LANES 4
#else
#error "the processor has none of AVX2, AVX-512 and NEON"
#endif

#define INLINE static inline __attribute__((always_inline))
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

typedef uint16_t Half;
// These may stand at any address, and over any array.
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef uint32_t Unsigned __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef int16_t Shorts __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
typedef int8_t Bytes __attribute__((vector_size(LANES), aligned(1), may_alias));

// fused: a * b + c, rounded once. Left to the compiler, that would vary with the number of rows.
#if LANES == 16
#include <immintrin.h>
INLINE Floats fused(Floats a, float b, Floats c) { return _mm512_fmadd_ps(a, _mm512_set1_ps(b), c); }
INLINE Floats from_halves(const Half *at) { return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)at)); }
INLINE Shorts to_halves(Floats x) { return (Shorts)_mm512_cvtps_ph(x, 0); }
#elif LANES == 8
#include <immintrin.h>
INLINE Floats fused(Floats a, float b, Floats c) { return _mm256_fmadd_ps(a, _mm256_set1_ps(b), c); }
INLINE Floats from_halves(const Half *at) { return _mm256_cvtph_ps(_mm_loadu_si128((const void *)at)); }
INLINE Shorts to_halves(Floats x) { return (Shorts)_mm256_cvtps_ph(x, 0); }
#else
#include <arm_neon.h>
INLINE Floats fused(Floats a, float b, Floats c) { return (Floats)vfmaq_n_f32((float32x4_t)c, (float32x4_t)a, b); }
INLINE Floats from_halves(const Half *at) { return (Floats)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(at))); }
INLINE Shorts to_halves(Floats x) { return (Shorts)vcvt_f16_f32((float32x4_t)x); }
#endif

#if LANES == 4
INLINE void relax(void) { __asm__ volatile("yield"); }
#else
INLINE void relax(void) { _mm_pause(); }
#endif

#define CACHE_LINE 64
#define UNROLLED _Pragma("GCC unroll 16")
#define INTS(at) (*(Ints *)(at))
#define VECTOR(at) (*(Floats *)(at))

INLINE Floats all(float x) { return x - (Floats){0}; }
INLINE Floats where(Ints mask, Floats yes, Floats no) { return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no)); }
INLINE Floats larger(Floats a, Floats b) { return where(a > b, a, b); }
INLINE Floats magnitude(Floats x) { return (Floats)((Ints)x & INT32_MAX); }
INLINE Floats within(Floats x, float limit) { return -larger(-larger(x, all(-limit)), all(-limit)); }

INLINE void copy(float *to, const float *from, int size) {
    for (int at = 0; at < size; at += LANES) VECTOR(to + at) = VECTOR(from + at);
}

INLINE float sum_of(Floats x) {
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += x[lane];
    return sum;
}

INLINE float largest_of(Floats x) {
    float largest = x[0];
    for (int lane = 1; lane < LANES; lane++) largest = x[lane] > largest ? x[lane] : largest;
    return largest;
}

// Adding 1.5 * 2^23 leaves the nearest whole number in the low bits.
INLINE Ints rounded(Floats x) { return (Ints)(x + 0x1.8p23f) - (Ints)all(0x1.8p23f); }

// 2^x for x from -126 to 126, as 2^n * 2^r with a Taylor series for the small r.
INLINE Floats power_of_two(Floats x) {
    Floats shifted = x + 0x1.8p23f, r = x - (shifted - 0x1.8p23f);
    Floats series = 1 + r * (0.69314718f + r * (0.24022651f + r * (0.05550411f + r * (0.00961813f + r * 0.00133336f))));
    return (Floats)((Ints)series + (Ints)((Unsigned)shifted << 23));
}

#define LOG2_E 1.44269504f
INLINE Floats exponential(Floats x) { return power_of_two(within(x, 60) * LOG2_E); }

// In floating point, a tile of ROWS rows by PANEL columns fills the registers with its sums.
#define ROWS 6
#define PANEL (2 * LANES)
#define EACH_ROW UNROLLED for (int row = 0; row < rows; row++)
// Call a tile with a constant number of rows, so that its loops unroll.
#define TILE(function, rows, ...)             \
    switch (rows) {                           \
    case 1: function(1, __VA_ARGS__); break;  \
    case 2: function(2, __VA_ARGS__); break;  \
    case 3: function(3, __VA_ARGS__); break;  \
    case 4: function(4, __VA_ARGS__); break;  \
    case 5: function(5, __VA_ARGS__); break;  \
    default: function(ROWS, __VA_ARGS__);     \
    }

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int parts(int whole, int part) { return (whole + part - 1) / part; }
