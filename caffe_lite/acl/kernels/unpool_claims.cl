// The first half of unpooling. An item is one value of the channels-last mask, and claims the place that it names.
// `claims` starts as zeros, and is read as integers: 1 more than the last pixel that claims each place.
// An item sets its entry of `strays` to 1 if its place lies outside the plane; -1, the mark of no maximum, is skipped.

__kernel void unpool_claims(
    int items, INPUT(mask), int pitch, int pixels, int channels, OUTPUT(claims), int out_pixels, OUTPUT(strays)
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int pixel = item / channels, channel = item % channels;
    const float place = LOAD(mask, pixel * pitch + channel);
    const bool is_inside = place >= 0 && place < out_pixels;
    if (is_inside) {
        const int index = (pixel / pixels * out_pixels + (int)place) * channels + channel;
        atomic_max((volatile __global int*)AT(claims, index), pixel + 1);
    }
    STORE(strays, item, !is_inside && place != -1);
}
