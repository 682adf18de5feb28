// Scalar models of the instructions that the kernel uses on x86-64, written from their pseudocode in Intel's manual.
// With this in place of the compiler's header, any x86-64 processor can run the builds for VNNI and AMX.
#include <stdint.h>

typedef int32_t __m512i __attribute__((vector_size(64)));
typedef int32_t __m256i __attribute__((vector_size(32)));
typedef int32_t __m128i __attribute__((vector_size(16)));
typedef float __m512 __attribute__((vector_size(64)));
typedef float __m256 __attribute__((vector_size(32)));

static int32_t four_products(int32_t unsigned_bytes, int32_t signed_bytes) {
    int32_t sum = 0;
    for (int shift = 0; shift < 32; shift += 8) sum += (uint8_t)(unsigned_bytes >> shift) * (int8_t)(signed_bytes >> shift);
    return sum;
}

#define MODELS(prefix, dpbusd, load, lanes, Wide, Floats, Narrow)                        \
    typedef _Float16 Halves##lanes __attribute__((vector_size(2 * lanes)));              \
    static Wide prefix##dpbusd(Wide sums, Wide a, Wide b) {                              \
        for (int at = 0; at < lanes; at++) sums[at] += four_products(a[at], b[at]);      \
        return sums;                                                                     \
    }                                                                                    \
    static Floats prefix##set1_ps(float x) { return x - (Floats){0}; }                   \
    static Floats prefix##fmadd_ps(Floats a, Floats b, Floats c) {                       \
        for (int at = 0; at < lanes; at++) c[at] = __builtin_fmaf(a[at], b[at], c[at]);  \
        return c;                                                                        \
    }                                                                                    \
    static Narrow load(const void *at) {                                                 \
        Narrow loaded;                                                                   \
        __builtin_memcpy(&loaded, at, sizeof loaded);                                    \
        return loaded;                                                                   \
    }                                                                                    \
    static Floats prefix##cvtph_ps(Narrow x) { return __builtin_convertvector((Halves##lanes)x, Floats); } \
    static Narrow prefix##cvtps_ph(Floats x, int rounding) { return (Narrow) __builtin_convertvector(x, Halves##lanes); }

MODELS(_mm512_, dpbusd_epi32, _mm256_loadu_si256, 16, __m512i, __m512, __m256i)
MODELS(_mm256_, dpbusd_avx_epi32, _mm_loadu_si128, 8, __m256i, __m256, __m128i)
#define _mm_pause()

// One set of tiles, so it serves one thread. As on the processor, using them without a configuration is fatal.
static int32_t tiles[8][16][16];
static const uint8_t *shapes;

static void _tile_loadconfig(const void *configuration) { shapes = configuration; }
static void _tile_release(void) { shapes = 0; }
static int rows_of(int tile) { return shapes[0] == 1 ? shapes[48 + tile] : 0; }
static int columns_of(int tile) { return (shapes[16 + 2 * tile] | shapes[17 + 2 * tile] << 8) / 4; }
#define EACH_CELL(tile) for (int row = 0; row < rows_of(tile); row++) for (int column = 0; column < columns_of(tile); column++)

static void _tile_loadd(int tile, const void *from, long stride) {
    EACH_CELL(tile) tiles[tile][row][column] = ((const volatile int32_t *)((const char *)from + row * stride))[column];
}

static void _tile_stored(int tile, void *to, long stride) {
    EACH_CELL(tile) ((volatile int32_t *)((char *)to + row * stride))[column] = tiles[tile][row][column];
}

static void _tile_dpbsud(int sums, int a, int b) {
    EACH_CELL(sums) for (int step = 0; step < columns_of(a); step++)
        tiles[sums][row][column] += four_products(tiles[b][step][column], tiles[a][row][step]);
}
