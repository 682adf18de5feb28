// Products of 8-bit weights and 16-bit inputs, each with a scale for every GROUP numbers.
//
// Inputs of 8 bits would lose too much to their outliers, and saturate on processors without VNNI. A group's sum
// fits 32 bits exactly, so a row's result does not depend on the rows that it is computed with.
#define GROUP 64
#define PANELS_A_TASK (64 / PANEL)
#define BLOCKS_AHEAD 3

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

typedef struct {
    int16_t numbers[GROUP];
    float scale;
} Group;

static void quantise(const float *x, int size, float limit, Group *groups) {
    for (; size > 0; size -= GROUP, x += GROUP, groups++) {
        Floats peak = all(1e-30f);
        for (int at = 0; at < GROUP; at += LANES) peak = larger(peak, larger(VECTOR(x + at), -VECTOR(x + at)));
        groups->scale = largest_of(peak) / limit;
        float inverse = 1 / groups->scale;
        for (int at = 0; at < GROUP; at += LANES)
            *(Shorts *)(groups->numbers + at) = __builtin_convertvector(rounded(VECTOR(x + at) * inverse), Shorts);
    }
}

static void quantise_inputs(const float *x, int size, Group *groups) { quantise(x, size, INT16_MAX, groups); }

// Store the rows `first` to `first + count` of a matrix. Its blocks take GROUP + 4 bytes for each GROUP weights.
void pack(const Matrix *matrix, const float *weights, int first, int count) {
    int groups = matrix->inputs / GROUP;
    for (int output = first; output < first + count; output++) {
        Block *block = (Block *)matrix->blocks + (size_t)(output / PANEL) * groups;
        int column = output % PANEL;
        for (int index = 0; index < groups; index++, block++, weights += GROUP) {
            Group group;
            quantise(weights, GROUP, INT8_MAX, &group);
            block->scales[column] = group.scale;
            for (int at = 0; at < GROUP; at++)
                block->weights[at / 2][column / LANES][WEIGHT_AT(column % LANES, at % 2)] = group.numbers[at];
        }
    }
}

INLINE void matmul_tile(int rows, const Block *block, const Group *x, int groups, float *y, int stride) {
    for (int index = 0; index < groups; index++, block++, x++) {
        Ints low[ROWS], high[ROWS];
        EACH_ROW low[row] = high[row] = (Ints){0};
        _Pragma("GCC unroll 1") for (int pair = 0; pair < GROUP / 2; pair++) {
            __builtin_prefetch(block[BLOCKS_AHEAD].weights[pair]);
            Ints left = widen(block->weights[pair][0]), right = widen(block->weights[pair][1]);
            EACH_ROW {
                Pair inputs = ((const Pair *)x[row * groups].numbers)[pair];
                low[row] = dot(low[row], left, inputs);
                high[row] = dot(high[row], right, inputs);
            }
        }
        __builtin_prefetch(block[BLOCKS_AHEAD].scales);
        Floats left = VECTOR(block->scales), right = VECTOR(block->scales + LANES);
        EACH_ROW {
            float scale = x[row * groups].scale, *sums = y + (size_t)row * stride;
            VECTOR(sums) = fused(__builtin_convertvector(low[row], Floats) * left, scale, VECTOR(sums));
            sums += LANES;
            VECTOR(sums) = fused(__builtin_convertvector(high[row], Floats) * right, scale, VECTOR(sums));
        }
    }
}

// y = x W' + bias, for `count` rows; or with `add`, y += the same.
static void matmul(Worker *worker, const Matrix *matrix, const Group *x, int count, float *y, int add) {
    int groups = matrix->inputs / GROUP, panels = matrix->outputs / PANEL, stride = matrix->outputs;
    int rows = parts(count, parts(count, ROWS)); // 4 + 3 is quicker than 6 + 1
    SHARED_FOR(task, parts(panels, PANELS_A_TASK), worker) {
        for (int panel = task * PANELS_A_TASK; panel < least((task + 1) * PANELS_A_TASK, panels); panel++) {
            const Block *blocks = matrix->blocks + (size_t)panel * groups;
            for (int row = 0; row < count; row++)
                for (int column = panel * PANEL; column < (panel + 1) * PANEL; column += LANES) {
                    float *sums = y + (size_t)row * stride + column;
                    VECTOR(sums) = (add ? VECTOR(sums) : all(0)) + (matrix->bias ? VECTOR(matrix->bias + column) : all(0));
                }
            for (int row = 0; row < count; row += rows) {
                float *sums = y + (size_t)row * stride + panel * PANEL;
                TILE(matmul_tile, least(count - row, rows), blocks, x + row * groups, groups, sums, stride);
            }
        }
    }
}
