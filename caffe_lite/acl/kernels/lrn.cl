// y = x / (k + alpha * the sum of x * x over the channels within REACH) ** beta. An item is a patch of outputs,
// with at most SPAN channels.
#include "vectors.h"
#include "patch.h"

__kernel void lrn(
    int items, INPUT(x), int x_pitch, int channels, OUTPUT(y), PATCHES, float k, float alpha, float beta
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const Patch patch = PATCH_OF(item);
    const int first = patch.first_channel, count = SPAN == 1 ? 1 : patch.last_channel - first;
    for (int column = patch.first_column; column < patch.last_column; column++) {
        const int pixel = (patch.image * out_height + patch.row) * out_width + column, source = pixel * x_pitch + first;
        float squares[REACH + SPAN + REACH];
        for (int c = 0; c < count; c += LANES) {
            const vec value = LOAD_VECTOR(x, source + c, count - c);
            VSTORE(value * value, squares + REACH + c);
        }
        UNROLLED (int d = 0; d < REACH; d++) {
            const float below = first - d > 0 ? LOAD(x, source - d - 1) : 0;
            const float above = first + count + d < channels ? LOAD(x, source + count + d) : 0;
            squares[REACH - d - 1] = below * below;
            squares[REACH + count + d] = above * above;
        }
        for (int c = 0; c < count; c += LANES) {
            vec energy = 0;
            UNROLLED (int d = 0; d <= 2 * REACH; d++) energy += VLOAD(squares + c + d);
            const vec base = k + alpha * energy, value = LOAD_VECTOR(x, source + c, count - c);
            const vec result = THREE_QUARTERS ? value / (sqrt(base) * sqrt(sqrt(base))) : value * pow(base, (vec)-beta);
            STORE_VECTOR(y, pixel * channels + first + c, count - c, result);
        }
    }
}
