// The product of a piece of a matrix, which is a band's weights for a chunk of inputs, with the chunks of some tokens.
//
// A few tokens read the codes as they are stored. For more, they are staged: unpacked once, into a buffer that stays
// in the first-level cache. Meanwhile the next piece is fetched from memory, at an even pace.
#define STAGED_STRIP (CHUNK * STRIP) // bytes
#define TILE_OUTPUTS (VECTORS * LANES)
#define EACH_VECTOR UNROLLED for (int vector = 0; vector < VECTORS; vector++)

typedef struct {
    const uint8_t *codes, *next; // in the first strip of this piece, and of the next
    size_t stride;               // from strip to strip
    int size;                    // inputs
} Piece;

typedef int32_t Sums[BAND]; // of one token

INLINE size_t vector_place(int vector, size_t stride) {
    return vector * LANES / STRIP * stride + vector * LANES % STRIP * 4;
}

// For TILE_OUTPUTS outputs. At each step it fetches `pace` bytes further in each of their strips, from `piece.next` on.
INLINE void multiply_tile(int rows, int bits, int staged, Piece piece, int pace, const Chunk *x, int32_t *out) {
    if (rows > most_rows(bits, staged)) __builtin_unreachable();
    Ints sums[ROWS][VECTORS], weights[VECTORS];
    EACH_ROW EACH_VECTOR sums[row][vector] = (Ints){0} + (narrow_sums(bits) ? x[row].start : 0);
    int steps = staged ? 2 : STEPS;
    _Pragma("GCC unroll 1") for (int first = 0; first < piece.size / 4; first += steps) {
        UNROLLED for (int step = 0; step < steps; step++, piece.next += pace) {
            UNROLLED for (int strip = 0; strip < TILE_OUTPUTS / STRIP; strip++)
                __builtin_prefetch(piece.next + strip * piece.stride, 0, 2);
            EACH_VECTOR {
                const uint8_t *at = piece.codes + vector_place(vector, staged ? STAGED_STRIP : piece.stride);
                if (staged) weights[vector] = INTS(at + step * CACHE_LINE);
                else weights[vector] = as_weights(bits, codes_at(bits, at, step));
            }
            EACH_ROW {
                Ints inputs = (Ints){0} + x[row].fours[first + step];
                EACH_VECTOR sums[row][vector] = dot(bits, sums[row][vector], weights[vector], inputs);
            }
        }
        piece.codes += (staged ? steps : bits) * CACHE_LINE;
    }
    EACH_ROW EACH_VECTOR INTS(out + row * BAND + vector * LANES) += total(bits, sums[row][vector]);
}

INLINE void stage(int bits, Piece piece, uint8_t *staged) {
    for (int vector = 0; vector < BAND / LANES; vector++) {
        const uint8_t *from = piece.codes + vector_place(vector, piece.stride);
        uint8_t *to = staged + vector_place(vector, STAGED_STRIP);
        for (int at = 0; at < piece.size; at += BLOCK, from += bits * CACHE_LINE, to += STEPS * CACHE_LINE) {
            Ints weights[STEPS];
            UNROLLED for (int step = 0; step < STEPS; step++) weights[step] = as_weights(bits, codes_at(bits, from, step));
            UNROLLED for (int step = 0; step < STEPS; step++) INTS(to + step * CACHE_LINE) = weights[step];
        }
    }
}

#include "matrix_units.h"

// sums[token] += x[token] W'
INLINE void multiply_piece(int bits, Piece piece, const Chunk *x, int count, Sums *sums, uint8_t *staged) {
    if (count <= most_rows(bits, 0)) {
        for (int at = 0; at < BAND; at += TILE_OUTPUTS) {
            size_t skipped = at / STRIP * piece.stride;
            Piece own = {piece.codes + skipped, piece.next + skipped, piece.stride, piece.size};
            TILE(multiply_tile, count, bits, 0, own, bits * CACHE_LINE / STEPS, x, *sums + at);
        }
        return;
    }
    stage(bits, piece, staged);
#ifdef MATRIX_UNIT
    multiply_staged(bits, piece, staged, x, count, sums);
#else
    int tiles = parts(count, most_rows(bits, 1)), pace = parts(bits * CACHE_LINE / STEPS, tiles);
    for (int tile = 0, first = 0, rows; tile < tiles; tile++, first += rows) {
        rows = parts(count - first, tiles - tile); // 4 + 3 is quicker than 6 + 1
        const uint8_t *next = piece.next + strip_bytes(bits, CHUNK) * tile / tiles;
        for (int at = 0; at < BAND; at += TILE_OUTPUTS) {
            Piece own = {staged + at / STRIP * STAGED_STRIP, next + at / STRIP * piece.stride, piece.stride, piece.size};
            TILE(multiply_tile, rows, bits, 1, own, pace, x + first, sums[first] + at);
        }
    }
#endif
}
