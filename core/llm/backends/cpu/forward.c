// The forward pass of a Llama-shaped model. network.py owns all memory, and has each thread call the same function.
#include "simd.h"

#include "work_queue.h"

#include "attention.h"
#include "matmul.h"

typedef struct {
    const float *attention_norm, *mlp_norm;
    Matrix query_key_value, out, gate_up, down;
} Layer;

typedef struct {
    const Layer *layers;
    const float *norm;
    Heads heads;
    int depth, width;
    float epsilon;
} Network;

typedef struct {
    WorkQueue queue;
    const Sequence *sequences;
    const float *cos, *sin; // [token][head size]
    float *x;               // [token][width]: the embeddings, and in the end the final states
    float *const *kept;     // for each layer, null or where to copy its states
    float *wide, *mixed;    // room for the widest output of a matrix, and for attention's, of each token
    Group *inputs;          // room for the widest input of each token
    float *scores;          // room for each thread's [ROWS][stride]
    int sequence_count, count, stride;
} Pass;

typedef struct {
    WorkQueue queue;
    const float *x;
    float *y;
    Group *inputs;
    int count;
} Product;

static void rmsnorm(const Network *network, const float *x, const float *weights, float *y) {
    Floats squares = all(0);
    for (int at = 0; at < network->width; at += LANES) squares += VECTOR(x + at) * VECTOR(x + at);
    float scale = 1 / sqrtf(sum_of(squares) / network->width + network->epsilon);
    for (int at = 0; at < network->width; at += LANES) VECTOR(y + at) = VECTOR(x + at) * scale * VECTOR(weights + at);
}

static void widen_normalised(Worker *worker, const Network *network, Pass *pass, const float *norm, const Matrix *matrix) {
    size_t width = network->width;
    SHARED_FOR(token, pass->count, worker) {
        rmsnorm(network, pass->x + token * width, norm, pass->wide + token * width);
        quantise_inputs(pass->wide + token * width, width, pass->inputs + token * width / GROUP);
    }
    matmul(worker, matrix, pass->inputs, pass->count, pass->wide, 0);
}

static void add_product(Worker *worker, const Matrix *matrix, const float *x, Group *inputs, int count, float *y) {
    size_t size = matrix->inputs;
    SHARED_FOR(token, count, worker) quantise_inputs(x + token * size, size, inputs + token * size / GROUP);
    matmul(worker, matrix, inputs, count, y, 1);
}

static void attention(Worker *worker, const Network *network, Pass *pass, int index, float *scores) {
    const Layer *layer = network->layers + index;
    Heads heads = network->heads;
    widen_normalised(worker, network, pass, layer->attention_norm, &layer->query_key_value);
    for (const Sequence *sequence = pass->sequences; sequence < pass->sequences + pass->sequence_count; sequence++) {
        SHARED_FOR(head, heads.keys, worker) { // By head: the keys of neighbouring tokens share their cache lines.
            for (int token = 0; token < sequence->count; token++) {
                size_t row = sequence->first + token;
                rope_and_store_kv(sequence, heads, index, head, sequence->length - sequence->count + token,
                         pass->wide + row * layer->query_key_value.outputs, pass->cos + row * heads.size,
                         pass->sin + row * heads.size);
            }
        }
        int tiles = parts(sequence->count * heads.queries / heads.keys, ROWS);
        SHARED_FOR(task, heads.keys * tiles, worker)
            attend(sequence, heads, network->depth, index, task / tiles, task % tiles * ROWS, pass->wide, pass->mixed,
                   scores);
    }
    add_product(worker, &layer->out, pass->mixed, pass->inputs, pass->count, pass->x);
}

static void mlp(Worker *worker, const Network *network, Pass *pass, const Layer *layer) {
    size_t size = layer->down.inputs;
    widen_normalised(worker, network, pass, layer->mlp_norm, &layer->gate_up);
    SHARED_FOR(token, pass->count, worker) {
        float *gate = pass->wide + token * 2 * size, *up = gate + size;
        for (size_t at = 0; at < size; at += LANES)
            VECTOR(gate + at) *= VECTOR(up + at) / (1 + exponential(-VECTOR(gate + at)));
        quantise_inputs(gate, size, pass->inputs + token * size / GROUP);
    }
    matmul(worker, &layer->down, pass->inputs, pass->count, pass->x, 1);
}

void forward(const Network *network, Pass *pass, int thread) {
    Worker worker = {&pass->queue, 0};
    size_t width = network->width;
    for (int index = 0; index < network->depth; index++) {
        attention(&worker, network, pass, index, pass->scores + (size_t)thread * ROWS * pass->stride);
        mlp(&worker, network, pass, network->layers + index);
        if (index == network->depth - 1)
            SHARED_FOR(token, pass->count, &worker)
                rmsnorm(network, pass->x + token * width, network->norm, pass->x + token * width);
        if (pass->kept[index])
            SHARED_FOR(token, pass->count, &worker)
                memcpy(pass->kept[index] + token * width, pass->x + token * width, 4 * width);
    }
}

// y += x W'
void project(const Matrix *matrix, Product *product, int thread) {
    Worker worker = {&product->queue, 0};
    add_product(&worker, matrix, product->x, product->inputs, product->count, product->y);
}
