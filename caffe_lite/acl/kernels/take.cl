// y[outer, i, :] = x[outer, indices[i], :], or zeros. An item is a `run` of the values of one (outer, i).

__kernel void take(int items, INPUT(x), INPUT(indices), OUTPUT(y), int available, int length, int inner, int run) {
    const int item = get_global_id(0);
    if (item >= items) return;  // the range is rounded up to whole work-groups

    const int runs = divide_up(inner, run), entry = item / runs, first = item % runs * run;
    const int last = min(first + run, inner);
    const float index = LOAD(indices, entry % length);
    if (index >= 0 && index < available) {
        const int source = (entry / length * available + (int)index) * inner;
        for (int k = first; k < last; k++) STORE(y, entry * inner + k, LOAD(x, source + k));
    } else {
        for (int k = first; k < last; k++) STORE(y, entry * inner + k, 0.0f);
    }
}
