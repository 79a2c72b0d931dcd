// y[row] = the sum of weights[k] * x[sources[k]], for k from starts[row] up to starts[row + 1]. An item is one value.

__kernel void sparse_product(
    int items, INPUT(x), int available, int length, INPUT(starts), INPUT(sources), INPUT(weights), int terms, OUTPUT(y)
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const float start = LOAD(starts, item / length), stop = LOAD(starts, item / length + 1);
    float sum = 0;
    if (start >= 0 && start <= stop && stop <= terms) {
        for (int k = (int)start; k < (int)stop; k++) {
            const float source = LOAD(sources, k);
            if (source >= 0 && source < available) sum += LOAD(weights, k) * LOAD(x, (int)source * length + item % length);
        }
    }
    STORE(y, item, sum);
}
