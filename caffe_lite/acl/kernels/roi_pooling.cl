// The maximum over each bin of each region, or the mean over the bin's own channels if `sensitive`.
// An item is a `run` of one bin's outputs. x and y are channels-last, and a region is an image's index and a box.

// A bin's edge can move by a whole pixel with the last bit, so nothing here may round otherwise than on the CPU.
#pragma OPENCL FP_CONTRACT OFF

HELPER float quotient(float a, float b) {
    const float rough = a / b;
    return isfinite(rough) ? rough + fma(-rough, b, a) / b : rough;
}

// Cut to 0..size. A NaN gives 0.
HELPER int inside(float position, int size) { return position > 0 ? (position < size ? (int)position : size) : 0; }

HELPER int2 bin(int sensitive, float near, float far, float scale, int index, int bins, int size) {
    if (sensitive) {
        const float start = round(near) * scale, step = quotient(fmax((round(far) + 1) * scale - start, 0.1f), bins);
        return (int2)(inside(floor(index * step + start), size), inside(ceil((index + 1) * step + start), size));
    }
    const float start = round(near * scale), step = quotient(fmax(round(far * scale) - start + 1, 1.0f), bins);
    return (int2)(inside(floor(index * step) + start, size), inside(ceil((index + 1) * step) + start, size));
}

__kernel void roi_pooling(
    int items, INPUT(x), int pitch, int images, int height, int width, INPUT(regions), float scale, int sensitive,
    OUTPUT(y), int channels, int out_height, int out_width, int run
) {
    if (get_global_id(0) >= items) return;

    const int runs = divide_up(channels, run), item = get_global_id(0) / runs;
    const int first = get_global_id(0) % runs * run, last = min(first + run, channels);
    const int bins = out_height * out_width, at = item / bins * 5, own = item % bins;
    const float image = LOAD(regions, at), x1 = LOAD(regions, at + 1), y1 = LOAD(regions, at + 2);
    const int2 rows = bin(sensitive, y1, LOAD(regions, at + 4), scale, own / out_width, out_height, height);
    const int2 columns = bin(sensitive, x1, LOAD(regions, at + 3), scale, own % out_width, out_width, width);
    if (!(rows.x < rows.y && columns.x < columns.y && image >= 0 && image < images)) {
        for (int channel = first; channel < last; channel++) STORE(y, item * channels + channel, 0.0f);
        return;
    }
    for (int channel = first; channel < last; channel++) {
        const int source = (int)image * height * width * pitch + (sensitive ? channel * bins + own : channel);
        float sum = 0, best = -FLT_MAX;
        for (int row = rows.x; row < rows.y; row++) {
            for (int column = columns.x; column < columns.y; column++) {
                const float value = LOAD(x, source + (row * width + column) * pitch);
                sum += value;
                best = value > best ? value : best;
            }
        }
        STORE(y, item * channels + channel, sensitive ? sum / ((rows.y - rows.x) * (columns.y - columns.x)) : best);
    }
}
