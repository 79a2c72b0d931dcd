// What both convolution kernels are given. Each pixel reads KERNEL_HEIGHT x KERNEL_WIDTH runs of `depth` inputs.
// Weights are (group, panel, run, input, output), where a panel is as wide as the kernel's tile and padded with zeros.

#define PRODUCT \
    INPUT(x), int image_step, int row_step, int column_step, int x_group_step, int height, int width, \
    int row_stride, int column_stride, int pad_top, int pad_left, int row_gap, int column_gap, int depth, \
    INPUT(weights), int panels, int outputs, int y_group_step, int channel_group_step, \
    int pixels, int out_height, int out_width

typedef struct {
    int start, top, left;  // its first input's place in x, row and column, which may all be negative
} Window;

// With FLAT, the windows are evenly spaced, as in a plain matrix product.
#if FLAT
#define WINDOW_OF(pixel) ((Window){(pixel) * column_step, 0, 0})
#else
#define WINDOW_OF(pixel) window_of( \
    pixel, out_height, out_width, row_stride, column_stride, pad_top, pad_left, image_step, row_step, column_step)

HELPER Window window_of(
    uint pixel, uint out_height, uint out_width, int row_stride, int column_stride, int pad_top, int pad_left,
    int image_step, int row_step, int column_step
) {
    const uint line = pixel / out_width;
    const int top = (int)(line % out_height) * row_stride - pad_top;
    const int left = (int)(pixel % out_width) * column_stride - pad_left;
    return (Window){(int)(line / out_height) * image_step + top * row_step + left * column_step, top, left};
}
#endif

// Without CHECKED, no window leaves the map.
#define INSIDE(window, i, j) \
    (!CHECKED || ((uint)(window.top + (i) * row_gap) < height && (uint)(window.left + (j) * column_gap) < width))
#define RUN_START(window, i, j) (window.start + (i) * row_gap * row_step + (j) * column_gap * column_step)

// With BY_FOURS, every run is made of aligned float4s.
#define ADD_FOUR_STEPS(sum, four, factors, v) \
    sum = four.w * factors[3][v] + (four.z * factors[2][v] + (four.y * factors[1][v] + (four.x * factors[0][v] + sum)))
