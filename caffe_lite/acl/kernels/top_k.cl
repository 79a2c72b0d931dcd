// The k largest of each row, from the largest down: their indices, then their values. An item is one row.
//
// A later value outranks an equal one, and a NaN any number. The output serves as a heap with the lowest rank on top:
// first each value of the row may replace that top, then the heap is sorted in place.

// An entry is (index, value).
#define ENTRY(slot) ((float2)(LOAD(y, heap + (slot)), LOAD(y, heap + k + (slot))))
#define PUT(slot, entry) (STORE(y, heap + (slot), (entry).x), STORE(y, heap + k + (slot), (entry).y))

HELPER bool outranks(float2 a, float2 b) {
    if (isnan(a.y) != isnan(b.y)) return isnan(a.y);
    return a.y > b.y || (!(a.y < b.y) && a.x >= b.x);
}

__kernel void top_k(int items, INPUT(x), OUTPUT(y), int length, int k) {
    const int row = get_global_id(0);
    if (row >= items) return;

    const int heap = 2 * row * k;
    float2 lowest = (float2)(-1.0f, -INFINITY);
    for (int slot = 0; slot < k; slot++) PUT(slot, lowest);
    for (int step = -length; step < k - 1; step++) {
        const int size = step < 0 ? k : k - 1 - step;
        float2 entry;
        if (step < 0) {
            entry = (float2)((float)(length + step), LOAD(x, row * length + (length + step)));
            if (!outranks(entry, lowest)) continue;
        } else {
            entry = ENTRY(size);
            PUT(size, lowest);
        }
        int slot = 0;
        while (slot < size / 2) {
            int child = 2 * slot + 1;
            if (child + 1 < size && outranks(ENTRY(child), ENTRY(child + 1))) child++;
            const float2 lower = ENTRY(child);
            if (outranks(lower, entry)) break;
            PUT(slot, lower);
            slot = child;
        }
        PUT(slot, entry);
        lowest = ENTRY(0);
    }
}
