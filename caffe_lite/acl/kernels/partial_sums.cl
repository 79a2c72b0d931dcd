// Adds up the parts of a split convolution, and applies its epilogue. An item is one output.
#include "vectors.h"
#include "epilogue.h"

__kernel void partial_sums(int items, INPUT(parts), int splits, int part_step, EPILOGUE) {
    const int item = get_global_id(0);
    if (item >= items) return;

    float sum = 0;
    for (int split = 0; split < splits; split++) sum += LOAD(parts, split * part_step + item);
    FINISH(sum, item / channels, item % channels, 1)
}
