// The forward pass of the families in families.py. backend.py owns all memory, and has each thread call the same
// function. structs.py mirrors the structures.
#include "simd.h"

#include "processor.h"
#include "work_queue.h"

#include "attention.h"
#include "matmul.h"

typedef struct {
    const float *weight, *bias; // Either may be null: for no such norm, and for no bias.
} Norm;

typedef struct {
    Norm attention_norm, mlp_norm, query_norm, key_norm;
    Matrix qkv, out, up, down; // In a gated MLP, `up` holds the gate's outputs and then its own.
} Layer;

typedef struct {
    const Layer *layers;
    Norm norm;
    Heads heads;
    int depth, width, layer_norm, gated;
    float epsilon;
} Model;

typedef struct {
    WorkQueue queue;
    const Sequence *sequences;
    const float *cos, *sin; // [token][head size / 2]
    float *x;               // [token][width]: the embeddings, and in the end the final states
    float *const *kept;     // for each layer, null or where to copy its states
    float *wide, *mixed;    // room for the widest output of a matrix, and for attention's, of each token
    Group *inputs;          // room for the widest input of each token
    float *scratch;         // [thread][scratch_size]: room for `attend`
    int sequence_count, count, scratch_size;
    int cache_only; // The states are not wanted, so the pass ends with the last layer's keys and values.
} Pass;

typedef struct {
    WorkQueue queue;
    const float *x;
    float *y;
    Group *inputs;
    int count;
} Product;

// RMSNorm; or LayerNorm, which is the same around the mean.
static void rmsnorm(const Model *model, Norm norm, const float *x, int size, float *y) {
    Floats sum = all(0), squares = all(0);
    for (int at = 0; model->layer_norm && at < size; at += LANES) sum += VECTOR(x + at);
    float mean = sum_of(sum) / size;
    for (int at = 0; at < size; at += LANES) squares += (VECTOR(x + at) - mean) * (VECTOR(x + at) - mean);
    float scale = 1 / __builtin_sqrtf(sum_of(squares) / size + model->epsilon);
    for (int at = 0; at < size; at += LANES) {
        Floats scaled = (VECTOR(x + at) - mean) * scale * VECTOR(norm.weight + at);
        if (norm.bias) scaled += VECTOR(norm.bias + at);
        VECTOR(y + at) = scaled;
    }
}

// wide = norm(x) W'
static void norm_and_matmul(Worker *worker, const Model *model, Pass *pass, Norm norm, const Matrix *matrix) {
    size_t width = model->width;
    SHARED_FOR(token, pass->count, worker) {
        rmsnorm(model, norm, pass->x + token * width, width, pass->wide + token * width);
        quantise(pass->wide + token * width, width, pass->inputs + token, pass->count);
    }
    matmul(worker, matrix, pass->inputs, pass->count, pass->wide, 0);
}

// From x [token][width] to wide [token][query heads, key heads, value heads], whose keys and values are stored.
static void project_and_store(Worker *worker, const Model *model, Pass *pass, int index) {
    const Layer *layer = model->layers + index;
    Heads heads = model->heads;
    norm_and_matmul(worker, model, pass, layer->attention_norm, &layer->qkv);
    if (layer->query_norm.weight)
        SHARED_FOR(token, pass->count, worker)
            for (int head = 0; head < heads.queries + heads.keys; head++) {
                float *x = pass->wide + (size_t)token * layer->qkv.outputs + head * heads.size;
                rmsnorm(model, head < heads.queries ? layer->query_norm : layer->key_norm, x, heads.size, x);
            }
    // By head: the keys of neighbouring tokens share their cache lines.
    SHARED_FOR(task, pass->sequence_count * heads.keys, worker) {
        const Sequence *sequence = pass->sequences + task / heads.keys;
        for (int token = 0; token < sequence->count; token++) {
            size_t row = sequence->first + token, half = heads.size / 2;
            rope_and_store_kv(sequence, heads, index, task % heads.keys, sequence->length - sequence->count + token,
                              pass->wide + row * layer->qkv.outputs, pass->cos + row * half, pass->sin + row * half);
        }
    }
}

// x += attention(wide) W'
static void attention(Worker *worker, const Model *model, Pass *pass, int index, float *scratch) {
    Heads heads = model->heads;
    for (const Sequence *sequence = pass->sequences; sequence < pass->sequences + pass->sequence_count; sequence++) {
        int tiles = parts(sequence->count * heads.queries / heads.keys, ROWS);
        SHARED_FOR(task, heads.keys * tiles, worker)
            attend(sequence, heads, model->depth, index, task / tiles, task % tiles * ROWS, pass->wide, pass->mixed,
                   scratch);
    }
    size_t size = heads.queries * heads.size;
    SHARED_FOR(token, pass->count, worker) quantise(pass->mixed + token * size, size, pass->inputs + token, pass->count);
    matmul(worker, &model->layers[index].out, pass->inputs, pass->count, pass->x, 1);
}

// x += down(activation(up(norm(x))))
static void mlp(Worker *worker, const Model *model, Pass *pass, const Layer *layer) {
    size_t size = layer->down.inputs;
    norm_and_matmul(worker, model, pass, layer->mlp_norm, &layer->up);
    SHARED_FOR(token, pass->count, worker) {
        float *hidden = pass->wide + (size_t)token * layer->up.outputs;
        for (size_t at = 0; at < size; at += LANES) {
            Floats x = VECTOR(hidden + at);
            if (model->gated) VECTOR(hidden + at) = x * (VECTOR(hidden + size + at) / (1 + exponential(-x))); // SwiGLU
            else VECTOR(hidden + at) = x / (1 + exponential(-1.59576912f * (x + 0.044715f * x * x * x)));     // GELU
        }
        quantise(hidden, size, pass->inputs + token, pass->count);
    }
    matmul(worker, &layer->down, pass->inputs, pass->count, pass->x, 1);
}

EXPORT void forward(const Model *model, Pass *pass, int thread) {
    Worker worker = {&pass->queue, thread};
    size_t width = model->width;
    for (int index = 0; index < model->depth; index++) {
        int last = index == model->depth - 1;
        project_and_store(&worker, model, pass, index);
        if (last && pass->cache_only) return;
        attention(&worker, model, pass, index, pass->scratch + (size_t)thread * pass->scratch_size);
        mlp(&worker, model, pass, model->layers + index);
        if (last)
            SHARED_FOR(token, pass->count, &worker)
                rmsnorm(model, model->norm, pass->x + token * width, width, pass->x + token * width);
        if (pass->kept[index])
            SHARED_FOR(token, pass->count, &worker) copy(pass->kept[index] + token * width, pass->x + token * width, width);
    }
}

// y = x W'
EXPORT void project(const Matrix *matrix, Product *product, int thread) {
    Worker worker = {&product->queue, thread};
    size_t size = matrix->inputs;
    SHARED_FOR(token, product->count, &worker)
        quantise(product->x + token * size, size, product->inputs + token, product->count);
    matmul(&worker, matrix, product->inputs, product->count, product->y, 0);
}

// Fills in `Layout` of structs.py.
EXPORT void describe(int *layout) {
    static const int numbers[] = {
        LANES, PAIRS_ADJACENT, PANEL, ROWS, GROUP, sizeof(Group), SUMMARY, COUNTERS_APART,
        sizeof(Matrix), sizeof(Norm), sizeof(Layer), sizeof(Model), sizeof(Sequence), sizeof(WorkQueue), sizeof(Pass),
        sizeof(Product)};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) layout[index] = numbers[index];
}
