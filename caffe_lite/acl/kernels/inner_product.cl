// InnerProduct for a few samples, at memory bandwidth: the weights stream by once, in their original order.
// A team makes STREAMS outputs of one sample.
#include "vectors.h"
#include "epilogue.h"
#include "team.h"

__kernel void inner_product(int items, INPUT(x), INPUT(weights), int samples, int inputs, EPILOGUE) {
    const int item = get_global_id(0) / TEAM, member = get_global_id(0) % TEAM;
    if (TEAM == 1 && item >= items) return;

    __local float shares[STREAMS][TEAM];
    const int sample = item % samples, first = item / samples * STREAMS;
    vec sums[STREAMS];
    UNROLLED (int s = 0; s < STREAMS; s++) sums[s] = 0;
    for (int k = member * LANES; k < inputs; k += TEAM * LANES) {
        const vec values = LOAD_VECTOR(x, sample * inputs + k, inputs - k);
        UNROLLED (int s = 0; s < STREAMS; s++)
            sums[s] += values * LOAD_VECTOR(weights, min(first + s, channels - 1) * inputs + k, inputs - k);
    }
    UNROLLED (int s = 0; s < STREAMS; s++) {
        const float total = combine_team(shares[s], sum_of_lanes(sums[s]));
        if (member == 0 && first + s < channels) {
            float value = total * LOAD(table, first + s) + LOAD(table, channels + first + s);
            if (residual_pitch) value += LOAD(residual, sample * residual_pitch + first + s);
            if (leaky && value < 0) value *= LOAD(table, 2 * channels + first + s);
            value = AT_LEAST(value, low);
            STORE(y, sample * pitch + first + s, AT_MOST(value, high));
        }
    }
}
