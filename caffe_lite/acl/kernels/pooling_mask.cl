// Where in its plane each window has its first maximum; -1 if it has none. An item is one channels-last output.

__kernel void pooling_mask(
    int items, INPUT(x), int pitch, int height, int width, int channels,
    OUTPUT(y), int out_height, int out_width, int kernel_height, int kernel_width,
    int row_stride, int column_stride, int pad_top, int pad_left
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int channel = item % channels, pixel = item / channels, image = pixel / out_width / out_height;
    const int top = pixel / out_width % out_height * row_stride - pad_top;
    const int left = pixel % out_width * column_stride - pad_left;
    float best = -FLT_MAX;
    int where = -1;
    for (int row = max(top, 0); row < min(top + kernel_height, height); row++) {
        for (int column = max(left, 0); column < min(left + kernel_width, width); column++) {
            const float value = LOAD(x, ((image * height + row) * width + column) * pitch + channel);
            if (value > best) {
                best = value;
                where = row * width + column;
            }
        }
    }
    STORE(y, item, where);
}
