// A matrix of quantised weights, as quantise.py writes it and explains it.
//
// A strip holds STRIP outputs, for all inputs. It is a run of steps, each with the codes of four inputs: a cache
// line of [output][input]. With 5 bits, a block of eight steps takes five lines: four with the low four bits of two
// steps each, and one with the high bits of all eight.
#define STRIP 16
#define BAND (4 * STRIP) // the outputs of one task
#define BLOCK 32         // inputs
#define STEPS (BLOCK / 4)

typedef struct {
    const uint8_t *codes;
    const float *scales, *bias;   // for each output
    const float *means, *factors; // for each input
    const float *hartley;         // the table for `mix`
    int inputs, outputs, bits;    // Both sizes are multiples of BAND.
} Matrix;

INLINE int zero_code(int bits) { return 1 << (bits - 1); }
INLINE size_t strip_bytes(int bits, size_t inputs) { return inputs / BLOCK * bits * CACHE_LINE; }

// A vector of one step's codes. `at` is its place in the first line of their block.
INLINE Ints codes_at(int bits, const uint8_t *at, int step) {
    if (bits == 8) return INTS(at + step * CACHE_LINE);
    Unsigned low = *(const Unsigned *)(at + step / 2 * CACHE_LINE), high = *(const Unsigned *)(at + 4 * CACHE_LINE);
    high = step < 4 ? high << (4 - step) : high >> (step - 4);
    return (Ints)((low >> step % 2 * 4 & 0x0f0f0f0f) | (high & 0x10101010));
}

INLINE void hartley_tile(int rows, const float *table, int odd, const float *x, int stride, float *y) {
    Floats low[ROWS], high[ROWS];
    EACH_ROW low[row] = high[row] = all(0);
    for (int step = 0; step < odd; step++, x += stride) EACH_ROW {
        low[row] = fused(VECTOR(x), table[row * odd + step], low[row]);
        high[row] = fused(VECTOR(x + LANES), table[row * odd + step], high[row]);
    }
    EACH_ROW VECTOR(y + row * stride) = low[row], VECTOR(y + row * stride + LANES) = high[row];
}

// y = the orthogonal mix of x, which is overwritten. Mixing twice gives x again.
// The size is an odd number times a power of two: Hartley's transform takes the one, and Hadamard's the other.
static void mix(const Matrix *matrix, float *x, float *y) {
    int size = matrix->inputs, even = size & -size, odd = size / even;
    for (int at = 0; at < size; at += LANES) {
        Floats own = VECTOR(x + at), other, signs;
        UNROLLED for (int apart = 1; apart < LANES; apart *= 2) {
            UNROLLED for (int lane = 0; lane < LANES; lane++)
                other[lane] = own[lane ^ apart], signs[lane] = lane & apart ? -1 : 1;
            own = other + own * signs;
        }
        VECTOR(x + at) = own;
    }
    for (int apart = LANES; apart < even; apart *= 2)
        for (int at = 0; at < size; at = (at + apart + LANES) & ~apart) {
            Floats first = VECTOR(x + at), second = VECTOR(x + at + apart);
            VECTOR(x + at) = first + second, VECTOR(x + at + apart) = first - second;
        }
    for (int at = 0; at < even; at += PANEL)
        for (int row = 0; row < odd; row += ROWS)
            TILE(hartley_tile, odd - row, matrix->hartley + row * odd, odd, x + at, even, y + row * even + at);
}

// y = one output's weights, as they were before packing. `scratch` has room for as many.
static void dequantise(const Matrix *matrix, int output, float *y, float *scratch) {
    int bits = matrix->bits, lane = output % LANES;
    const uint8_t *strip = matrix->codes + output / STRIP * strip_bytes(bits, matrix->inputs);
    for (int at = 0; at < matrix->inputs; at += 4) {
        uint32_t codes = codes_at(bits, strip + strip_bytes(bits, at) + 4 * (output % STRIP - lane), at / 4 % STEPS)[lane];
        for (int byte = 0; byte < 4; byte++) scratch[at + byte] = (int)(codes >> 8 * byte & 0xff) - zero_code(bits);
    }
    mix(matrix, scratch, y);
    for (int at = 0; at < matrix->inputs; at += LANES)
        VECTOR(y + at) *= VECTOR(matrix->factors + at) * matrix->scales[output];
}
