// The forward pass of the families in families.py. backend.py owns all memory, and has each thread call the same
// function. structs.py mirrors the structures.
#include "simd.h"

#include "processor.h"
#include "work_queue.h"

#include "attention.h"

#include "matrix.h"

#include "dot.h"
#include "inputs.h"
#include "tiles.h"

#include "matmul.h"

typedef struct {
    const float *weight, *bias; // Either may be null: for no such norm, and for no bias.
} Norm;

typedef struct {
    Norm attention_norm, mlp_norm, query_norm, key_norm;
    Matrix qkv, out, up, down; // In a gated MLP, `up` holds the gate too.
    int rotary;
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
    Chunk *inputs;          // room for the widest input of each token
    int sequence_count, count;
    int first, end; // the layers to run in this call
    int cache_only; // The states are not wanted, so it ends with the last one's keys and values.
} Pass;

typedef struct {
    WorkQueue queue;
    const float *x;
    float *y;
    Chunk *inputs;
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

// wide = ending(norm(x) W')
static void norm_and_matmul(Worker *worker, const Model *model, Pass *pass, Norm norm, const Matrix *matrix,
                            Ending ending) {
    SHARED_FOR(token, pass->count, worker) {
        rmsnorm(model, norm, pass->x + (size_t)token * model->width, model->width, worker->scratch);
        quantise(matrix, worker->scratch, pass->inputs + token, pass->count, worker->scratch);
    }
    matmul(worker, matrix, pass->inputs, pass->count, pass->wide, ending);
}

// y = ending(x W')
static void linear(Worker *worker, const Matrix *matrix, const float *x, int count, Chunk *inputs, float *y,
                   Ending ending) {
    SHARED_FOR(token, count, worker)
        quantise(matrix, x + (size_t)token * matrix->inputs, inputs + token, count, worker->scratch);
    matmul(worker, matrix, inputs, count, y, ending);
}

// From x [token][width] to wide [token][query heads, key heads, value heads], whose keys and values are stored.
static void project_and_store(Worker *worker, const Model *model, Pass *pass, int index) {
    const Layer *layer = model->layers + index;
    Heads heads = model->heads;
    norm_and_matmul(worker, model, pass, layer->attention_norm, &layer->qkv, STORE);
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
                              pass->wide + row * layer->qkv.outputs, layer->rotary ? pass->cos + row * half : 0,
                              pass->sin + row * half);
        }
    }
}

// x += attention(wide) W'
static void attention(Worker *worker, const Model *model, Pass *pass, int index) {
    const Layer *layer = model->layers + index;
    Heads heads = model->heads;
    for (const Sequence *sequence = pass->sequences; sequence < pass->sequences + pass->sequence_count; sequence++) {
        int tiles = parts(sequence->count * heads.queries / heads.keys, ROWS);
        SHARED_FOR(task, heads.keys * tiles, worker)
            attend(sequence, heads, model->depth, index, task / tiles, task % tiles * ROWS, pass->wide,
                   layer->qkv.outputs, pass->mixed, worker->scratch);
    }
    linear(worker, &layer->out, pass->mixed, pass->count, pass->inputs, pass->x, ADD);
}

// x += down(activation(up(norm(x))))
static void mlp(Worker *worker, const Model *model, Pass *pass, const Layer *layer) {
    norm_and_matmul(worker, model, pass, layer->mlp_norm, &layer->up, model->gated ? SWIGLU : GELU);
    linear(worker, &layer->down, pass->wide, pass->count, pass->inputs, pass->x, ADD);
}

EXPORT void forward(const Model *model, Pass *pass, int thread) {
    Worker worker = worker_of(&pass->queue, thread);
    size_t width = model->width;
    for (int index = pass->first; index < pass->end; index++) {
        project_and_store(&worker, model, pass, index);
        if (index == pass->end - 1 && pass->cache_only) return;
        attention(&worker, model, pass, index);
        mlp(&worker, model, pass, model->layers + index);
        if (index == model->depth - 1)
            SHARED_FOR(token, pass->count, &worker)
                rmsnorm(model, model->norm, pass->x + token * width, width, pass->x + token * width);
        if (pass->kept[index])
            SHARED_FOR(token, pass->count, &worker) copy(pass->kept[index] + token * width, pass->x + token * width, width);
    }
}

// y = x W'
EXPORT void project(const Matrix *matrix, Product *product, int thread) {
    Worker worker = worker_of(&product->queue, thread);
    linear(&worker, matrix, product->x, product->count, product->inputs, product->y, STORE);
}

// y[index] = W[ids[index]]. After those rows, y has room for one more.
EXPORT void look_up(const Matrix *matrix, const int *ids, int count, float *y) {
    size_t size = matrix->inputs;
    for (int index = 0; index < count; index++) dequantise(matrix, ids[index], y + index * size, y + count * size);
}

// In floats, for so many tokens with so many inputs each.
EXPORT int room_for_inputs(int inputs, int count) {
    return (parts(inputs, CHUNK) * count + SPARE_ROWS) * (sizeof(Chunk) / sizeof(float));
}

// In floats, for one thread. `slots` is the longest of the sequences' strides.
EXPORT int room_for_scratch(int inputs, int count, int slots, int head_size) {
    return matmul_scratch(inputs, count) + ROWS * (slots + 2 * head_size);
}

// Fills in `Layout` of structs.py.
EXPORT void describe(int *layout) {
    static const int numbers[] = {
        PANEL, SUMMARY, COUNTERS_APART, sizeof(Matrix), sizeof(Norm), sizeof(Layer), sizeof(Model), sizeof(Sequence),
        sizeof(WorkQueue), sizeof(Pass), sizeof(Product)};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) layout[index] = numbers[index];
}
