// Any formula; the host writes it in place of the marks. An item is a patch of the two innermost loops.
#include "vectors.h"
#include "loops.h"

__kernel void elementwise(
    int items, int8 sizes, int length, int rows, int patch_length, int patch_rows, OUTPUT(y), int8 y_steps
    /*PARAMETERS*/
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    int8 position = position_of(item, sizes);
    const int first = position.s0 * patch_length, last = first + min(patch_length, length - first);
    const int first_row = position.s1 * patch_rows, last_row = first_row + min(patch_rows, rows - first_row);
    position.s0 = 0;
    for (position.s1 = first_row; position.s1 < last_row; position.s1 += 1) {
        for (int i = first; i < last; i += LANES) {
#define OPERAND(t) GATHER(t, offset_at(position, t##_steps) + i * t##_steps.s0, t##_steps.s0, last - i)
            /*FORMULA*/
            SCATTER(y, offset_at(position, y_steps) + i * y_steps.s0, y_steps.s0, last - i, result);
        }
    }
}
