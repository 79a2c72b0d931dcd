// Bilinear sampling at given points. An item is one point; x and y are channels-last.
// Outside x lie zeros, or its border's values if `repeats_border`. A point that is NaN, or in no image, gives zeros.

// A NaN stays a NaN.
HELPER float clamped(float position, int size) { return position < 0 ? 0 : position > size - 1 ? size - 1 : position; }

__kernel void sample(
    int items, INPUT(x), int pitch, int count, int height, int width,
    INPUT(images), INPUT(rows), INPUT(columns), int points, int repeats_border, OUTPUT(y), int channels
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const float image = LOAD(images, item / points);
    const float row = repeats_border ? clamped(LOAD(rows, item), height) : LOAD(rows, item);
    const float column = repeats_border ? clamped(LOAD(columns, item), width) : LOAD(columns, item);
    if (!(image >= 0 && image < count && row > -1 && row < height && column > -1 && column < width)) {
        for (int channel = 0; channel < channels; channel++) STORE(y, item * channels + channel, 0.0f);
        return;
    }
    const int top = (int)floor(row), left = (int)floor(column);
    const float down = row - top, across = column - left;
    const int upper = (((int)image * height + top) * width + left) * pitch, lower = upper + width * pitch;
    const bool has_upper = top >= 0, has_lower = top + 1 < height, has_left = left >= 0, has_right = left + 1 < width;
    for (int channel = 0; channel < channels; channel++) {
        float sum = 0;
        if (has_upper && has_left) sum += (1 - down) * (1 - across) * LOAD(x, upper + channel);
        if (has_upper && has_right) sum += (1 - down) * across * LOAD(x, upper + pitch + channel);
        if (has_lower && has_left) sum += down * (1 - across) * LOAD(x, lower + channel);
        if (has_lower && has_right) sum += down * across * LOAD(x, lower + pitch + channel);
        STORE(y, item * channels + channel, sum);
    }
}
