// Sums and maxima of `count` values that lie `stride` apart.
// With ALONG, a team makes one result and vectors run along its values. Without, an item makes a vector of results.
#if MAXIMUM
#define COMBINE AT_LEAST
#define NEUTRAL (-INFINITY)
#else
#define NEUTRAL 0.0f
#endif
#include "vectors.h"
#include "loops.h"
#include "team.h"

#define PARTIAL 256  // terms in a partial sum; one long sum would lose its small terms

__kernel void reduce(
    int items, int8 sizes, int length, OUTPUT(y), int8 y_steps, INPUT(x), int8 x_steps,
    int count, int stride, float factor
) {
    const int item = get_global_id(0) / TEAM, member = get_global_id(0) % TEAM;
    if (TEAM == 1 && item >= items) return;

    int8 position = position_of(item, sizes);
    position.s0 *= ALONG ? 1 : LANES;
    const int start = offset_at(position, x_steps), width = ALONG ? LANES : length - position.s0;
    const int terms = ALONG ? count / LANES : count, term_step = ALONG ? LANES * stride : stride;
    vec total = NEUTRAL;
    for (int first = member; first < terms; first += PARTIAL * TEAM) {
        vec partial = NEUTRAL;
        for (int i = first; i < min(first + PARTIAL * TEAM, terms); i += TEAM) {
            const vec value = GATHER(x, start + i * term_step, ALONG ? stride : x_steps.s0, width);
            partial = COMBINE(partial, value);
        }
        total = COMBINE(total, partial);
    }
#if ALONG
    __local float shares[TEAM];
    float lanes[LANES], result = NEUTRAL;
    VSTORE(total, lanes);
    UNROLLED (int i = 0; i < LANES; i++) result = COMBINE(result, lanes[i]);
    for (int i = terms * LANES + member; i < count; i += TEAM) result = COMBINE(result, LOAD(x, start + i * stride));
    result = combine_team(shares, result);
    if (member == 0) STORE(y, offset_at(position, y_steps), result * factor);
#else
    SCATTER(y, offset_at(position, y_steps), y_steps.s0, width, total * factor);
#endif
}
