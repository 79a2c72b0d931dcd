// Compares each pixel of `a` with the pixels of `b` around it. An item is one result; all three are channels-last.
// `b` is larger by the reach on each side. A result is the sum over the channels of products, or of absolute differences.

__kernel void correlate(
    int items, INPUT(a), INPUT(b), int channels, int height, int width, int side, int step, int subtracts, OUTPUT(y)
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int pixel = item / side / side, line = pixel / width, margin = (side - 1) * step;
    const int row = line + line / height * margin + item / side % side * step;
    const int own = pixel * channels, other = (row * (width + margin) + pixel % width + item % side * step) * channels;
    float sum = 0;
    for (int channel = 0; channel < channels; channel++) {
        const float left = LOAD(a, own + channel), right = LOAD(b, other + channel);
        sum += subtracts ? fabs(left - right) : left * right;
    }
    STORE(y, item, sum);
}
