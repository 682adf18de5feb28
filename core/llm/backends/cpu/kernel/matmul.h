// Products of 8-bit weights and 16-bit inputs, each with a scale for every GROUP numbers.
//
// Inputs of 8 bits would more than double the error (see docs/speed.md), so VNNI is used in its 16-bit form.
// A group's sum fits 32 bits exactly, so a row's result does not depend on the rows that it is computed with.
#define GROUP 64
#define CACHE_LINE 64
#define PAIRS_A_LINE (CACHE_LINE / (2 * PANEL))
#define BYTES_AHEAD 3072

// GROUP inputs of PANEL outputs. A matrix is its panels one after another, so it is read as one stream.
typedef struct {
    int8_t weights[GROUP / 2][2][2 * LANES];
    float scales[PANEL];
} Block;

typedef struct {
    const Block *blocks;
    const float *bias;   // or null
    int inputs, outputs; // multiples of GROUP and of PANEL
} Matrix;

// GROUP inputs of one token. They stand as [group][token], so that a tile finds its rows at constant offsets.
typedef struct {
    int16_t numbers[GROUP];
    float scale;
} Group;

// One token's inputs, of `count` tokens.
static void quantise(const float *x, int size, Group *groups, int count) {
    for (; size > 0; size -= GROUP, x += GROUP, groups += count) {
        Floats peak = all(1e-30f);
        for (int at = 0; at < GROUP; at += LANES) peak = larger(peak, larger(VECTOR(x + at), -VECTOR(x + at)));
        groups->scale = largest_of(peak) / INT16_MAX;
        float inverse = 1 / groups->scale;
        for (int at = 0; at < GROUP; at += LANES)
            *(Shorts *)(groups->numbers + at) = __builtin_convertvector(rounded(VECTOR(x + at) * inverse), Shorts);
    }
}

// sums[row][0..PANEL) += x[row] W', for one panel of W. Meanwhile it fetches from `ahead` on, `step` bytes for each
// cache line of weights that it uses.
INLINE void matmul_tile(int rows, const Block *block, int groups, const Group *x, int count, float sums[][PANEL],
                        const char *ahead, int step) {
    for (int index = 0; index < groups; index++, block++, x += count) {
        __asm__("" : "+r"(sums)); // Otherwise the compiler keeps them in registers, and spills those.
        Ints low[ROWS], high[ROWS];
        EACH_ROW low[row] = high[row] = (Ints){0};
        _Pragma("GCC unroll 1") for (int first = 0; first < GROUP / 2; first += PAIRS_A_LINE, ahead += step) {
            __builtin_prefetch(ahead);
            _Pragma("GCC unroll 4") for (int pair = first; pair < first + PAIRS_A_LINE; pair++) {
                Ints left = widen(block->weights[pair][0]), right = widen(block->weights[pair][1]);
                EACH_ROW {
                    Pair inputs = ((const Pair *)x[row].numbers)[pair];
                    low[row] = dot(low[row], left, inputs);
                    high[row] = dot(high[row], right, inputs);
                }
            }
        }
        __builtin_prefetch(ahead);
        ahead += step * (int)sizeof block->scales / CACHE_LINE;
        Floats left = VECTOR(block->scales), right = VECTOR(block->scales + LANES);
        EACH_ROW {
            float *first = sums[row], *second = first + LANES;
            VECTOR(first) = fused(__builtin_convertvector(low[row], Floats) * left, x[row].scale, VECTOR(first));
            VECTOR(second) = fused(__builtin_convertvector(high[row], Floats) * right, x[row].scale, VECTOR(second));
        }
    }
}

// y = x W' + bias, for `count` rows; or with `add`, y += the same.
static void matmul(Worker *worker, const Matrix *matrix, const Group *x, int count, float *y, int add) {
    int groups = matrix->inputs / GROUP, stride = matrix->outputs;
    int tiles = parts(count, ROWS), most = parts(count, tiles); // 4 + 3 is quicker than 6 + 1
    SHARED_FOR(panel, matrix->outputs / PANEL, worker) {
        const Block *blocks = matrix->blocks + (size_t)panel * groups;
        // A lone tile fetches just ahead of itself. Several share out the next panel, so that none waits for memory.
        const char *ahead = tiles == 1 ? (const char *)blocks + BYTES_AHEAD : (const char *)(blocks + groups);
        int step = parts(CACHE_LINE, tiles);
        for (int first = 0; first < count; first += most, ahead += groups * sizeof *blocks * step / CACHE_LINE) {
            int rows = least(count - first, most);
            float sums[ROWS][PANEL] __attribute__((aligned(CACHE_LINE))), *out = y + (size_t)first * stride + panel * PANEL;
            for (int row = 0; row < rows; row++)
                for (int at = 0; at < PANEL; at += LANES) {
                    VECTOR(sums[row] + at) = all(0);
                    __builtin_prefetch(out + row * stride + at, 1);
                }
            TILE(matmul_tile, rows, blocks, groups, x + first, count, sums, ahead, step);
            for (int row = 0; row < rows; row++)
                for (int at = 0; at < PANEL; at += LANES) {
                    Floats sum = VECTOR(sums[row] + at);
                    if (matrix->bias) sum += VECTOR(matrix->bias + panel * PANEL + at);
                    if (add) sum += VECTOR(out + row * stride + at);
                    VECTOR(out + row * stride + at) = sum;
                }
        }
    }
}
