// The fused layers, and the only store: y = TAIL(clamp(leaky(sum * scale + shift + residual, slope), low, high)).
// The steps are chosen at run time, since every choice at build time is another program to compile.

// `table` has a row each of scales, shifts and slopes, then the tail's. A residual_pitch of 0 means no residual.
#define EPILOGUE \
    OUTPUT(y), int pitch, INPUT(residual), int residual_pitch, INPUT(table), int channels, int leaky, \
    float low, float high

// The host may define statements that change `value`. Those may read the residual, which is then not added.
#ifndef TAIL
#define TAIL(channel)
#define ADDS_RESIDUAL 1
#endif

// Declares `value`. `read_residual` is an expression, which is evaluated only if there is a residual.
#define FINISHED(sum, channel, read_residual)                                                                  \
    vec value = (sum) * TABLE(0, channel) + TABLE(1, channel), other = 0;                                      \
    if (residual_pitch) {                                                                                      \
        other = read_residual;                                                                                 \
        if (ADDS_RESIDUAL) value += other;                                                                     \
    }                                                                                                          \
    if (leaky) value = value < 0 ? value * TABLE(2, channel) : value;                                          \
    value = AT_LEAST(value, (vec)low);                                                                         \
    value = AT_MOST(value, (vec)high);                                                                         \
    TAIL(channel)

#define FINISH(sum, pixel, channel, count) FINISH_AT((pixel) * pitch + (channel), sum, pixel, channel, count)
#define FINISH_AT(index, sum, pixel, channel, count) {                                                         \
    FINISHED(sum, channel, LOAD_VECTOR(residual, (pixel) * residual_pitch + (channel), count))                 \
    STORE_VECTOR(y, index, count, value);                                                                      \
}

#ifndef TABLE
#define TABLE(row, channel) whole_float(AT(table, (row) * channels + (channel)))  // it has a vector to spare
#endif
