// Instructions that multiply small matrices: Intel's AMX and Arm's i8mm. They take staged weights, and may read the
// chunks and write the sums of up to SPARE_ROWS tokens past the last.
#define SPARE_ROWS 32

// The share of the next piece that goes with these tokens, in one strip.
INLINE void fetch_share(int bits, Piece piece, int strip, int first, int last, int count) {
    int lines = strip_bytes(bits, CHUNK) / CACHE_LINE;
    for (int line = lines * first / count; line < lines * least(last, count) / count; line++)
        __builtin_prefetch(piece.next + strip * piece.stride + line * CACHE_LINE, 0, 2);
}

#if defined(__AMX_INT8__)
#define MATRIX_UNIT
#define BARRIER __asm__ volatile("" ::: "memory") // Not every compiler knows that the tiles touch memory.

// Each thread sets up its own eight tiles, of 16 rows of 64 bytes.
INLINE void claim_unit(void) {
    static const struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1, .bytes = {64, 64, 64, 64, 64, 64, 64, 64}, .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    _tile_loadconfig(&shapes);
}

INLINE void release_unit(void) { _tile_release(); }

// Tiles 0 to 3 hold the sums of 32 tokens and two strips, 4 and 5 the inputs, and 6 and 7 the weights.
static void multiply_staged(int bits, Piece piece, const uint8_t *staged, const Chunk *x, int count, Sums *sums) {
    BARRIER;
    for (int first = 0; first < count; first += 32)
        for (int strip = 0; strip < BAND / STRIP; strip += 2) {
            int32_t *upper = sums[first] + strip * STRIP, *lower = upper + 16 * BAND;
            _tile_loadd(0, upper, sizeof *sums);
            _tile_loadd(1, upper + STRIP, sizeof *sums);
            _tile_loadd(2, lower, sizeof *sums);
            _tile_loadd(3, lower + STRIP, sizeof *sums);
            for (int at = 0; at < piece.size; at += 64) {
                const uint8_t *weights = staged + strip * STAGED_STRIP + at * STRIP;
                _tile_loadd(4, x[first].fours + at / 4, sizeof *x);
                _tile_loadd(6, weights, CACHE_LINE);
                _tile_dpbsud(0, 4, 6);
                _tile_loadd(7, weights + STAGED_STRIP, CACHE_LINE);
                _tile_dpbsud(1, 4, 7);
                if (count - first <= 16) continue;
                _tile_loadd(5, x[first + 16].fours + at / 4, sizeof *x);
                _tile_dpbsud(2, 5, 6);
                _tile_dpbsud(3, 5, 7);
            }
            for (int own = strip; own < strip + 2; own++) fetch_share(bits, piece, own, first, first + 32, count);
            _tile_stored(0, upper, sizeof *sums);
            _tile_stored(1, upper + STRIP, sizeof *sums);
            _tile_stored(2, lower, sizeof *sums);
            _tile_stored(3, lower + STRIP, sizeof *sums);
        }
    BARRIER;
}
#else
INLINE void claim_unit(void) {}
INLINE void release_unit(void) {}
#endif

#if defined(__ARM_FEATURE_MATMUL_INT8)
#define MATRIX_UNIT
#define EACH_PAIR UNROLLED for (int pair = 0; pair < ROWS / 2; pair++)

// One instruction takes eight inputs of two tokens and two outputs, and adds to their sums as [token][output].
static void multiply_staged(int bits, Piece piece, const uint8_t *staged, const Chunk *x, int count, Sums *sums) {
    for (int first = 0; first < count; first += ROWS)
        for (int strip = 0; strip < BAND / STRIP; strip++) {
            fetch_share(bits, piece, strip, first, first + ROWS, count);
            int32x4_t squares[ROWS / 2][VECTORS][2];
            EACH_PAIR EACH_VECTOR squares[pair][vector][0] = squares[pair][vector][1] = vdupq_n_s32(0);
            for (int step = 0; step < piece.size / 4; step += 2) {
                const int32_t *weights = (const int32_t *)(staged + strip * STAGED_STRIP + step * CACHE_LINE);
                int8x16_t inputs[ROWS / 2];
                EACH_PAIR {
                    const Chunk *two = x + first + 2 * pair;
                    inputs[pair] = (int8x16_t)vcombine_s32(vld1_s32(two[0].fours + step), vld1_s32(two[1].fours + step));
                }
                EACH_VECTOR {
                    int32x4x2_t both = vzipq_s32(vld1q_s32(weights + 4 * vector), vld1q_s32(weights + STRIP + 4 * vector));
                    EACH_PAIR UNROLLED for (int side = 0; side < 2; side++)
                        squares[pair][vector][side] =
                            vmmlaq_s32(squares[pair][vector][side], inputs[pair], (int8x16_t)both.val[side]);
                }
            }
            EACH_PAIR EACH_VECTOR {
                int64x2_t left = (int64x2_t)squares[pair][vector][0], right = (int64x2_t)squares[pair][vector][1];
                int32_t *out = sums[first + 2 * pair] + strip * STRIP + 4 * vector;
                INTS(out) += (Ints)vzip1q_s64(left, right);
                INTS(out + BAND) += (Ints)vzip2q_s64(left, right);
            }
        }
}
#endif
