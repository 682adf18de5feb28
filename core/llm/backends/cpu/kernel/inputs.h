// A matrix's inputs: centred, smoothed, mixed, and rounded to 8 bits with one scale for each token.
#define CHUNK 256 // inputs

// A narrow sum takes half of a chunk: the first two inputs of every four, or the last two. As vectors, the weights of
// such a half are at most 80 long (see quantise.py). With inputs that are at most 409 long, their product fits 16
// bits, whatever overflowed on the way. Rounding adds less than 6 to this length.
#define LONGEST_INPUTS 403

// They stand as [chunk][token], so that a tile finds its rows at constant offsets.
typedef struct {
    int32_t fours[CHUNK / 4]; // of one byte each
    int32_t start;            // of narrow sums, so that they end as if the codes had been weights
    int32_t correction;       // the same for a token's whole sums. This and the scale are in its first chunk alone.
    float scale;
} __attribute__((aligned(CACHE_LINE))) Chunk;

// The sums of the two halves.
INLINE void by_half(Floats x, float *sums) {
    sums[0] = sums[1] = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) sums[lane / 2 % 2] += x[lane];
}

static float scale_for(int bits, const float *x, int size) {
    Floats peaks = all(1e-30f);
    float longest = 0, squared[2];
    for (int start = 0; start < size; start += CHUNK) {
        Floats squares = all(0);
        for (int at = start; at < least(start + CHUNK, size); at += LANES) {
            Floats own = VECTOR(x + at), pairs;
            UNROLLED for (int lane = 0; lane < LANES; lane++) pairs[lane] = own[lane ^ 1];
            peaks = larger(peaks, magnitude(own));
            // Two neighbours times their 8-bit codes fit 16 bits if their sum, rounded, is at most 128.
            if (NARROW && bits == 8) peaks = larger(peaks, magnitude(own + pairs));
            squares += own * own;
        }
        by_half(squares, squared);
        for (int half = 0; half < 2; half++) longest = squared[half] > longest ? squared[half] : longest;
    }
    float scale = largest_of(peaks) / INT8_MAX, safe = __builtin_sqrtf(longest) / LONGEST_INPUTS;
    return narrow_sums(bits) && safe > scale ? safe : scale;
}

// One token's inputs, of `count` tokens. `scratch` has room for them twice, and x may be its beginning.
static void quantise(const Matrix *matrix, const float *x, Chunk *first, int count, float *scratch) {
    int size = matrix->inputs, bits = matrix->bits, zero = SIGNED_WEIGHTS ? 0 : zero_code(bits);
    float *mixed = scratch + size, halves[2];
    for (int at = 0; at < size; at += LANES)
        VECTOR(scratch + at) = (VECTOR(x + at) - VECTOR(matrix->means + at)) * VECTOR(matrix->factors + at);
    mix(matrix, scratch, mixed);
    first->scale = scale_for(bits, mixed, size);
    first->correction = 0;
    float inverse = 1 / first->scale;
    for (Chunk *chunk = first; size > 0; size -= CHUNK, mixed += CHUNK, chunk += count) {
        Ints sums = {0};
        for (int at = 0; at < least(size, CHUNK); at += LANES) {
            Ints numbers = rounded(VECTOR(mixed + at) * inverse);
            *(Bytes *)(chunk->fours + at / 4) = __builtin_convertvector(numbers, Bytes);
            sums += numbers;
        }
        by_half(__builtin_convertvector(sums * -zero, Floats), halves);
        if (narrow_sums(bits)) chunk->start = (uint16_t)(int)halves[0] | (uint32_t)(int)halves[1] << 16;
        else first->correction += (int)(halves[0] + halves[1]);
    }
}
