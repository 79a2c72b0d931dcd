// A large InnerProduct for one sample on a CPU, which never reads the weights of an input that is zero.
// Weights are (input, output). An item is a BLOCK of inputs, and makes one row of partial sums.
#include "vectors.h"

#define TOGETHER 4  // rows of weights

__kernel void skipping_product(int items, INPUT(x), int inputs, INPUT(weights), int width, OUTPUT(y)) {
    const int item = get_global_id(0);
    if (item >= items) return;

    int listed[BLOCK], found = 0;
    for (int k = item * BLOCK; k < min((item + 1) * BLOCK, inputs); k++) {
        listed[found] = k;
        found += LOAD(x, k) != 0;
    }
    for (int j = 0; j < width; j += LANES) STORE_VECTOR(y, item * width + j, LANES, (vec)0);
    for (int i = 0; i < found; i += TOGETHER) {
        float factors[TOGETHER];
        POINTER(weights) rows[TOGETHER];
        UNROLLED (int r = 0; r < TOGETHER; r++) {
            const int k = listed[min(i + r, found - 1)];
            factors[r] = i + r < found ? LOAD(x, k) : 0;
            rows[r] = AT(weights, (size_t)k * width);
        }
        for (int j = 0; j < width; j += LANES) {
            vec total = LOAD_VECTOR(y, item * width + j, LANES);
            UNROLLED (int r = 0; r < TOGETHER; r++) total += factors[r] * READ_ALIGNED(weights, rows[r] + j);
            STORE_VECTOR(y, item * width + j, LANES, total);
        }
    }
}
