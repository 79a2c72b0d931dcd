// Bilinear sampling at output position times step. An item is one output pixel; x and y are channels-last.

__kernel void interpolate(
    int items, INPUT(x), int image_stride, int row_stride, int pitch, int height, int width,
    float row_step, float column_step, OUTPUT(y), int channels, int out_height, int out_width
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const float at_row = item / out_width % out_height * row_step, at_column = item % out_width * column_step;
    const int row = min((int)at_row, height - 1), column = min((int)at_column, width - 1);
    const float down = at_row - row, across = at_column - column;
    const int top = item / out_width / out_height * image_stride + row * row_stride + column * pitch;
    const int bottom = top + (row + 1 < height ? row_stride : 0), right = column + 1 < width ? pitch : 0;
    for (int channel = 0; channel < channels; channel++) {
        const float upper = (1 - across) * LOAD(x, top + channel) + across * LOAD(x, top + right + channel);
        const float lower = (1 - across) * LOAD(x, bottom + channel) + across * LOAD(x, bottom + right + channel);
        STORE(y, item * channels + channel, (1 - down) * upper + down * lower);
    }
}
