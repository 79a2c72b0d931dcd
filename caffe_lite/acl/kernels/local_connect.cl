// A convolution with its own weights for each position. An item is one output pixel; x and y are channels-last.
// Weights are (positions, kernel row, kernel column, inputs, outputs), and the bias is (positions, outputs).

#define AT_ONCE 16  // outputs, whose weights share a cache line

__kernel void local_connect(
    int items, INPUT(x), int pitch, int inputs, int height, int width, INPUT(weights), INPUT(bias),
    int side, int stride, int pad, OUTPUT(y), int outputs, int out_height, int out_width
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int image = item / (out_height * out_width), position = item % (out_height * out_width);
    const int top = position / out_width * stride - pad, left = position % out_width * stride - pad;
    for (int first = 0; first < outputs; first += AT_ONCE) {
        const int count = min(AT_ONCE, outputs - first);
        float sums[AT_ONCE];
        for (int k = 0; k < count; k++) sums[k] = LOAD(bias, position * outputs + first + k);
        for (int row = max(top, 0); row < min(top + side, height); row++) {
            for (int column = max(left, 0); column < min(left + side, width); column++) {
                const int tap = ((position * side + row - top) * side + column - left) * inputs;
                for (int channel = 0; channel < inputs; channel++) {
                    const float value = LOAD(x, ((image * height + row) * width + column) * pitch + channel);
                    const int own = (tap + channel) * outputs + first;
                    for (int k = 0; k < count; k++) sums[k] += value * LOAD(weights, own + k);
                }
            }
        }
        for (int k = 0; k < count; k++) STORE(y, item * outputs + first + k, sums[k]);
    }
}
