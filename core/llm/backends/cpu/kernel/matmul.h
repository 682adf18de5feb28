// The product of a matrix and the quantised inputs of some tokens.
//
// The sums are whole numbers, and exact. So a token's result does not depend on the tokens that it is computed with,
// nor on the instructions that multiply.
typedef enum {
    STORE,
    ADD,
    GELU,
    SWIGLU, // A band holds the gates of half as many outputs, and then their values.
} Ending;

INLINE Floats output(const Matrix *matrix, int band, int at, const int32_t *sums, const Chunk *x) {
    Floats sum = __builtin_convertvector(INTS(sums + at) + x->correction, Floats);
    return fused(sum * VECTOR(matrix->scales + band * BAND + at), x->scale, VECTOR(matrix->bias + band * BAND + at));
}

static void finish(const Matrix *matrix, int band, const Sums *sums, const Chunk *x, int count, float *y, Ending ending) {
    int width = ending == SWIGLU ? BAND / 2 : BAND, stride = matrix->outputs / BAND * width;
    y += band * width;
    for (int token = 0; token < count; token++, y += stride)
        for (int at = 0; at < width; at += LANES) {
            __builtin_prefetch(y + 4 * stride + at, 1);
            Floats z = output(matrix, band, at, sums[token], x + token);
            if (ending == ADD) z += VECTOR(y + at);
            if (ending == GELU) z /= 1 + exponential(-1.59576912f * (z + 0.044715f * z * z * z));
            if (ending == SWIGLU) z *= output(matrix, band, width + at, sums[token], x + token) / (1 + exponential(-z));
            VECTOR(y + at) = z;
        }
}

// The number of floats that `matmul` and `quantise` need as scratch.
INLINE int matmul_scratch(int inputs, int count) {
    return 2 * inputs + BAND / STRIP * STAGED_STRIP / sizeof(float) + (count + SPARE_ROWS) * BAND;
}

// y = ending(x W' + bias), for `count` tokens.
static void matmul(Worker *worker, const Matrix *matrix, const Chunk *x, int count, float *y, Ending ending) {
    size_t stride = strip_bytes(matrix->bits, matrix->inputs);
    uint8_t *staged = (uint8_t *)worker->scratch;
    Sums *sums = (Sums *)(staged + BAND / STRIP * STAGED_STRIP);
    if (count > ROWS) claim_unit();
    SHARED_FOR(band, matrix->outputs / BAND, worker) {
        const uint8_t *codes = matrix->codes + band * (BAND / STRIP) * stride;
        for (int at = 0; at < count * BAND; at += LANES) INTS((int32_t *)sums + at) = (Ints){0};
        for (int at = 0; at < matrix->inputs; at += CHUNK) {
            int size = least(CHUNK, matrix->inputs - at), last = at + size == matrix->inputs;
            const uint8_t *next = codes + (last ? BAND / STRIP * stride : strip_bytes(matrix->bits, at + CHUNK));
            Piece piece = {codes + strip_bytes(matrix->bits, at), next, stride, size};
            if (matrix->bits == 8) multiply_piece(8, piece, x + at / CHUNK * count, count, sums, staged);
            else multiply_piece(5, piece, x + at / CHUNK * count, count, sums, staged);
        }
        finish(matrix, band, sums, x, count, y, ending);
    }
    if (count > ROWS) release_unit();
}
