// The second half of unpooling. An item is one value of y: that of the pixel which claimed it, or 0.

__kernel void unpool(int items, INPUT(x), int pitch, INPUT(claims), int channels, OUTPUT(y)) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int pixel = *(__global const int*)AT(claims, item) - 1;
    STORE(y, item, pixel < 0 ? 0.0f : LOAD(x, pixel * pitch + item % channels));
}
