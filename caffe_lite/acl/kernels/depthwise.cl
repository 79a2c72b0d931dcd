// Depthwise convolution: channels fill the vector, and a STRIP of neighbouring outputs shares its loads.
// An item is a patch of outputs. Weights are (row, column, channel). A STRIP above 1 excludes gaps between columns.
#include "vectors.h"
#include "epilogue.h"
#include "patch.h"

#define READS ((STRIP - 1) * STRIDE + KERNEL_WIDTH)

__kernel void depthwise(
    int items, INPUT(x), int x_pitch, int height, int width, INPUT(weights), PATCHES,
    int row_stride, int pad_top, int pad_left, int row_gap, int column_gap, EPILOGUE
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const Patch patch = PATCH_OF(item);
    const int top = patch.row * row_stride - pad_top, line = (patch.image * out_height + patch.row) * out_width;
    for (int column = patch.first_column; column < patch.last_column; column += STRIP) {
        const int left = column * STRIDE - pad_left;
        for (int channel = patch.first_channel; channel < patch.last_channel; channel += LANES) {
            vec sums[STRIP];
            UNROLLED (int o = 0; o < STRIP; o++) sums[o] = 0;
            for (int i = 0; i < KERNEL_HEIGHT; i++) {
                const int row = top + i * row_gap;
                if (row < 0 || row >= height) continue;
                const int source = ((patch.image * height + row) * width + left) * x_pitch + channel;
                vec factors[KERNEL_WIDTH];
                UNROLLED (int j = 0; j < KERNEL_WIDTH; j++)
                    factors[j] = LOAD_VECTOR(weights, (i * KERNEL_WIDTH + j) * channels + channel, channels - channel);
                UNROLLED (int r = 0; r < READS; r++) {
                    if ((uint)(left + r * column_gap) >= width) continue;
                    const vec input = LOAD_VECTOR(x, source + r * column_gap * x_pitch, channels - channel);
                    UNROLLED (int o = 0; o < STRIP; o++) {
                        const int j = r - o * STRIDE;
                        if (j >= 0 && j < KERNEL_WIDTH) sums[o] += input * factors[j];
                    }
                }
            }
            UNROLLED (int o = 0; o < STRIP; o++)
                if (column + o < patch.last_column) FINISH(sums[o], line + column + o, channel, channels - channel)
        }
    }
}
