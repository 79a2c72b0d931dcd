// y[outer, i, :] = x[outer, indices[i], :], or zeros. An item is one (outer, i).

__kernel void take(int items, INPUT(x), INPUT(indices), OUTPUT(y), int available, int length, int inner) {
    const int item = get_global_id(0);
    if (item >= items) return;  // the range is rounded up to whole work-groups

    const float index = LOAD(indices, item % length);
    if (index >= 0 && index < available) {
        const int source = (item / length * available + (int)index) * inner;
        for (int k = 0; k < inner; k++) STORE(y, item * inner + k, LOAD(x, source + k));
    } else {
        for (int k = 0; k < inner; k++) STORE(y, item * inner + k, 0.0f);
    }
}
