// Adds up the parts of a split convolution, and applies its epilogue. An item is one output.
#include "vectors.h"
#include "epilogue.h"

__kernel void partial_sums(int items, INPUT(parts), int splits, EPILOGUE) {
    const int item = get_global_id(0);
    if (item >= items) return;

    float sum = 0;
    for (int split = 0; split < splits; split++) sum += LOAD(parts, split * items + item);
    FINISH(sum, item / channels, item % channels, 1)
}
