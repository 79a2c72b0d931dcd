// Writes each value of x to the place in its plane of y that the mask gives. All three are channels-last.
// An item is `block` channels of one image. It walks the pixels in order, so that the last write wins.
// It sets its entry of `strays` to 1 if a place lies outside the plane; -1, the mark of no maximum, is just skipped.

__kernel void unpool(
    int items, INPUT(x), int pitch, INPUT(mask), int mask_pitch, int pixels, int channels, int block,
    OUTPUT(y), int out_pixels, OUTPUT(strays)
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int blocks = divide_up(channels, block), image = item / blocks, start = item % blocks * block;
    float stray = 0;
    for (int pixel = image * pixels; pixel < (image + 1) * pixels; pixel++) {
        for (int channel = start; channel < min(start + block, channels); channel++) {
            const float place = LOAD(mask, pixel * mask_pitch + channel);
            if (place >= 0 && place < out_pixels) {
                STORE(y, (image * out_pixels + (int)place) * channels + channel, LOAD(x, pixel * pitch + channel));
            } else if (place != -1) {
                stray = 1;
            }
        }
    }
    STORE(strays, item, stray);
}
