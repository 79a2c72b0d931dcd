// A work-group of TEAM items, a power of two, that share one result.

#ifndef COMBINE
#define COMBINE(a, b) ((a) + (b))
#endif

// Every member must call it; the first gets the result.
HELPER float combine_team(__local float* shares, float share) {
#if TEAM > 1
    const int member = get_local_id(0);
    shares[member] = share;
    for (int distance = TEAM / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < distance) shares[member] = share = COMBINE(share, shares[member + distance]);
    }
#endif
    return share;
}
