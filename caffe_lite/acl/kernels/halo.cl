// A map with any strides, copied channels-last into a border of zeros. An item is a patch of outputs.
#include "patch.h"

__kernel void halo(
    int items, INPUT(x), int image_step, int channel_step, int row_step, int column_step, int height, int width,
    int channels, OUTPUT(y), PATCHES, int pad_top, int pad_left
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const Patch patch = PATCH_OF(item);
    const int row = patch.row - pad_top, target = (patch.image * out_height + patch.row) * out_width * channels;
    const int first = clamp(pad_left, patch.first_column, patch.last_column);
    const int last = row >= 0 && row < height ? clamp(pad_left + width, first, patch.last_column) : first;
    for (int channel = patch.first_channel; channel < patch.last_channel; channel++) {
        const int source = patch.image * image_step + channel * channel_step + row * row_step;
        for (int j = patch.first_column; j < first; j++) STORE(y, target + j * channels + channel, 0.0f);
        for (int j = first; j < last; j++)
            STORE(y, target + j * channels + channel, LOAD(x, source + (j - pad_left) * column_step));
        for (int j = last; j < patch.last_column; j++) STORE(y, target + j * channels + channel, 0.0f);
    }
}
