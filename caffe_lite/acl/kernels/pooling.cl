// Maximum and average pooling of channels-last maps. An item is a patch of outputs.
#include "vectors.h"
#include "patch.h"

__kernel void pooling(
    int items, INPUT(x), int x_pitch, int height, int width, int channels, OUTPUT(y), int pitch, PATCHES,
    int kernel_height, int kernel_width, int row_stride, int column_stride, int pad_top, int pad_left,
    int counted_top, int counted_bottom, int counted_left, int counted_right, float least
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const Patch patch = PATCH_OF(item);
    const int top = patch.row * row_stride - pad_top, rows = min(top + kernel_height, height) - max(top, 0);
    const int counted_rows = min(top + kernel_height, counted_bottom) - max(top, counted_top);
    for (int column = patch.first_column; column < patch.last_column; column++) {
        const int left = column * column_stride - pad_left, columns = min(left + kernel_width, width) - max(left, 0);
        const int counted_columns = min(left + kernel_width, counted_right) - max(left, counted_left);
        const float factor = AVERAGE ? 1 / ((float)counted_rows * counted_columns) : 1;
        const int source = ((patch.image * height + max(top, 0)) * width + max(left, 0)) * x_pitch;
        const int target = ((patch.image * out_height + patch.row) * out_width + column) * pitch;
        for (int channel = patch.first_channel; channel < patch.last_channel; channel += LANES * VECTORS) {
            int starts[VECTORS];
            vec results[VECTORS];
            UNROLLED (int v = 0; v < VECTORS; v++) {
                starts[v] = channel + v * LANES < channels ? channel + v * LANES : channel;
                results[v] = AVERAGE ? 0 : least;
            }
            for (int i = 0; i < rows; i++) {
                for (int j = 0; j < columns; j++) {
                    UNROLLED (int v = 0; v < VECTORS; v++) {
                        const int index = source + (i * width + j) * x_pitch + starts[v];
                        const vec value = LOAD_VECTOR(x, index, channels - starts[v]);
                        results[v] = AVERAGE ? results[v] + value : AT_LEAST(results[v], value);
                    }
                }
            }
            UNROLLED (int v = 0; v < VECTORS; v++)
                STORE_VECTOR(y, target + starts[v], channels - starts[v], results[v] * factor);
        }
    }
}
