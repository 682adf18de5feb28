// A program for QEMU that multiplies as `project` does. It links to nothing, so it builds in a second.
// It reads four numbers, a matrix's arrays and the inputs, and writes the outputs.
#include "forward.c"

static long system_call(long number, long file, void *data, long size) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = file, x1 __asm__("x1") = (long)data, x2 __asm__("x2") = size;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}

enum { READ = 63, WRITE = 64, EXIT = 93, FLOATS = 1 << 20 };
static float given[FLOATS], y[FLOATS], scratch[FLOATS];
static Chunk inputs[1 << 12];
static atomic_llong counters[2 * COUNTERS_APART];

void _start(void) {
    for (long have = 0, more = 1; more > 0; have += more) more = system_call(READ, 0, (char *)given + have, sizeof given - have);
    int size = given[0], outputs = given[1], bits = given[2], count = given[3], odd = size / (size & -size);
    float *scales = given + 4, *bias = scales + outputs, *means = bias + outputs, *factors = means + size;
    float *hartley = factors + size, *x = hartley + odd * odd;
    Matrix matrix = {(uint8_t *)(x + count * size), scales, bias, means, factors, hartley, size, outputs, bits};
    Product product = {{0, counters, scratch, 1, FLOATS}, x, y, inputs, count};
    project(&matrix, &product, 0);
    system_call(WRITE, 1, y, count * outputs * sizeof *y);
    system_call(EXIT, 0, 0, 0);
}
