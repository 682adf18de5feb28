// Attention over a cache of 16-bit floats. Any slot may be hidden from any token, so the cache can hold a tree.
#define SUMMARY 10 // as in base.py

// A head's values stand as [slot][dimension], and its keys as [slot / PANEL][dimension][slot % PANEL].
typedef struct {
    Half *slots;           // [layer][key or value][head][capacity * head size], all of them finite
    const int8_t *visible; // [token][stride], with 0 for a hidden slot
    float *attention;      // null, or zeros to fill in: [token][layer][query head][SUMMARY]
    int capacity, stride;  // multiples of PANEL
    int length;            // with the new tokens, which take the last slots
    int first, count;      // the new tokens' rows in the pass
    int prompt_length;
} Sequence;

typedef struct {
    int queries, keys, size; // the numbers of query heads and of key heads, and the size of each
    float scale;             // of the scores
} Heads;

static Half *stored(const Sequence *sequence, Heads heads, int layer, int values, int head) {
    return sequence->slots + ((size_t)(2 * layer + values) * heads.keys + head) * sequence->capacity * heads.size;
}

static void rotate(float *x, int size, const float *cos, const float *sin) {
    for (int at = 0; at < size / 2; at += LANES) {
        Floats low = VECTOR(x + at), high = VECTOR(x + size / 2 + at);
        VECTOR(x + at) = low * VECTOR(cos + at) - high * VECTOR(sin + at);
        VECTOR(x + size / 2 + at) = high * VECTOR(cos + at) + low * VECTOR(sin + at);
    }
}

// For one token and one key head: rotate its queries and its key in `x`, and store its key and its value.
// In a layer without rotary embeddings, `cos` is null.
static void rope_and_store_kv(const Sequence *sequence, Heads heads, int layer, int head, int slot, float *x,
                              const float *cos, const float *sin) {
    int size = heads.size, sharing = heads.queries / heads.keys;
    float *key = x + (heads.queries + head) * size, *value = key + heads.keys * size;
    if (cos) {
        for (int query = 0; query < sharing; query++) rotate(x + (head * sharing + query) * size, size, cos, sin);
        rotate(key, size, cos, sin);
    }
    Half *keys = stored(sequence, heads, layer, 0, head) + slot / PANEL * PANEL * size + slot % PANEL;
    Half *values = stored(sequence, heads, layer, 1, head) + slot * size;
    for (int at = 0; at < size; at += LANES) {
        Shorts halves = to_halves(within(VECTOR(key + at), 6e4f));
        for (int lane = 0; lane < LANES; lane++) keys[(at + lane) * PANEL] = halves[lane];
        *(Shorts *)(values + at) = to_halves(within(VECTOR(value + at), 6e4f));
    }
}

// y[row][0..PANEL) = the sum over `count` steps of a[row][step] * b[step * b_stride + 0..PANEL)
// If `fetching`, it fetches b ahead of itself, and as much from `later` on as it reads of b.
INLINE void weigh_tile(int rows, const float *a, int a_stride, const Half *b, int b_stride, int count, float *y,
                       int y_stride, int fetching, const Half *later) {
    Floats low[ROWS], high[ROWS];
    EACH_ROW low[row] = high[row] = all(0);
    _Pragma("GCC unroll 2") for (int step = 0; step < count; step++, b += b_stride) {
        if (fetching) __builtin_prefetch(b + 1024), __builtin_prefetch(later + step * PANEL, 0, 2);
        Floats left = from_halves(b), right = from_halves(b + LANES);
        EACH_ROW {
            low[row] = fused(left, a[row * a_stride + step], low[row]);
            high[row] = fused(right, a[row * a_stride + step], high[row]);
        }
    }
    EACH_ROW VECTOR(y + row * y_stride) = low[row], VECTOR(y + row * y_stride + LANES) = high[row];
}

// Turn scores into weights, and return their sum. A hidden slot gets exactly 0.
// Summed as doubles, they round to the same float wherever the hidden slots stand, so a tree gives a chain's results.
static float weights_from(float *scores, const int8_t *visible, int count, float scale) {
    typedef double Doubles __attribute__((vector_size(8 * LANES)));
    Floats peaks = all(-__builtin_inff());
    Doubles sums = {0};
    for (int at = 0; at < count; at += LANES) {
        Ints shown = __builtin_convertvector(*(const Bytes *)(visible + at), Ints) != 0;
        VECTOR(scores + at) = where(shown, VECTOR(scores + at), all(-__builtin_inff()));
        peaks = larger(peaks, VECTOR(scores + at));
    }
    float peak = largest_of(peaks);
    for (int at = 0; at < count; at += LANES) {
        Floats x = (VECTOR(scores + at) - peak) * (scale * LOG2_E);
        VECTOR(scores + at) = where(x > -58, power_of_two(x), all(0));
        sums += __builtin_convertvector(VECTOR(scores + at), Doubles);
    }
    double sum = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    return sum;
}

static void summarise(const float *weights, float sum, int slot, int prompt_length, float *summary) {
    int count = least(prompt_length, slot + 1), at = 0;
    Floats sums = all(0);
    for (; at + LANES <= count; at += LANES) sums += VECTOR(weights + at);
    float prompt = sum_of(sums);
    for (; at < count; at++) prompt += weights[at];
    summary[0] = prompt / sum;
    for (int back = 0; back < least(SUMMARY - 1, slot + 1); back++) summary[1 + back] = weights[slot - back] / sum;
}

// The query heads that share a key head are rows, token after token. This does up to ROWS of them, from `start`.
static void attend(const Sequence *sequence, Heads heads, int depth, int layer, int head, int start, const float *x,
                   size_t x_stride, float *y, float *scratch) {
    int sharing = heads.queries / heads.keys, size = heads.size, stride = sequence->stride;
    int rows = least(ROWS, sequence->count * sharing - start), tokens[ROWS], places[ROWS];
    float *queries = scratch, *mixed = queries + ROWS * size, *scores = mixed + ROWS * size, sums[ROWS];
    for (int row = 0; row < rows; row++) {
        tokens[row] = (start + row) / sharing;
        places[row] = (head * sharing + (start + row) % sharing) * size;
        size_t token = sequence->first + tokens[row];
        copy(queries + row * size, x + token * x_stride + places[row], size);
    }
    int count = sequence->length - sequence->count + (start + rows - 1) / sharing + 1;
    const Half *keys = stored(sequence, heads, layer, 0, head), *values = stored(sequence, heads, layer, 1, head);
    for (int slot = 0; slot < count; slot += PANEL)
        TILE(weigh_tile, rows, queries, size, keys + slot * size, PANEL, size, scores + slot, stride, 1,
             values + slot * size);
    for (int row = 0; row < rows; row++)
        sums[row] = weights_from(scores + row * stride, sequence->visible + (size_t)tokens[row] * stride, count,
                                 heads.scale);
    for (int row = 0; sequence->attention && row < rows; row++) {
        size_t place = ((size_t)tokens[row] * depth + layer) * heads.queries + places[row] / size;
        summarise(scores + row * stride, sums[row], sequence->length - sequence->count + tokens[row],
                  sequence->prompt_length, sequence->attention + place * SUMMARY);
    }
    for (int at = 0; at < size; at += PANEL)
        TILE(weigh_tile, rows, scores, stride, values + at, size, count, mixed + at, size, 0, 0);
    for (int row = 0; row < rows; row++) {
        float *out = y + (size_t)(sequence->first + tokens[row]) * heads.queries * size + places[row];
        for (int at = 0; at < size; at += LANES) VECTOR(out + at) = VECTOR(mixed + row * size + at) / sums[row];
    }
}
