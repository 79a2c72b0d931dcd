// InnerProduct for a few samples, at memory bandwidth: the weights stream by once, in their original order.
// A team makes STREAMS outputs of one sample.
#define TABLE(row, channel) (vec)LOAD(table, (row) * channels + (channel))  // every lane finishes the same output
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
            FINISHED(total, first + s, LOAD(residual, sample * residual_pitch + first + s))
            STORE(y, sample * pitch + first + s, *(float*)&value);
        }
    }
}
