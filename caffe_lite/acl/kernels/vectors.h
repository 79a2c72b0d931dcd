// Vectors of LANES floats. Unless RAGGED is set, every vector is whole and aligned, and counts are ignored.

#if LANES == 1
typedef float vec;
typedef int mask;
#define VLOAD(p) (*(p))
#define VSTORE(value, p) (*(p) = (value))
#define VLOAD_HALF(p) vload_half(0, p)
#define VSTORE_HALF(value, p) vstore_half(value, 0, p)
#else
typedef PASTE(float, LANES) vec;
typedef PASTE(int, LANES) mask;
#define VLOAD(p) PASTE(vload, LANES)(0, p)
#define VSTORE(value, p) PASTE(vstore, LANES)(value, 0, p)
#define VLOAD_HALF(p) PASTE(vload_half, LANES)(0, p)
#define VSTORE_HALF(value, p) PASTE(vstore_half, LANES)(value, 0, p)
#endif

// As in Caffe, a NaN in x stays.
#define AT_LEAST(x, low) ((x) < (low) ? (low) : (x))
#define AT_MOST(x, high) ((x) > (high) ? (high) : (x))

HELPER vec aligned_float(__global const float* p) { return *(__global const vec*)p; }
HELPER vec aligned_half(__global const half* p) { return VLOAD_HALF(p); }
HELPER vec whole_float(__global const float* p) { return RAGGED ? VLOAD(p) : aligned_float(p); }
HELPER vec whole_half(__global const half* p) { return VLOAD_HALF(p); }
HELPER void put_whole_half(__global half* p, vec value) { VSTORE_HALF(value, p); }
HELPER void put_whole_float(__global float* p, vec value) {
    if (RAGGED) VSTORE(value, p);
    else *(__global vec*)p = value;
}

// `count` values that lie `step` apart. Loads fill the other lanes with zeros or repeats.
#define STRIDED_ACCESS(type)                                                                                   \
    SELDOM vec gather_lanes_##type(__global const type* p, int step, int count) {                              \
        float lanes[LANES] = {0};                                                                              \
        _Pragma("nounroll") for (int i = 0; i < min(count, LANES); i++) lanes[i] = read_##type(p + i * step);  \
        return VLOAD(lanes);                                                                                   \
    }                                                                                                          \
    SELDOM void scatter_lanes_##type(__global type* p, int step, int count, vec value) {                       \
        float lanes[LANES];                                                                                    \
        VSTORE(value, lanes);                                                                                  \
        _Pragma("nounroll") for (int i = 0; i < min(count, LANES); i++) write_##type(p + i * step, lanes[i]);  \
    }                                                                                                          \
    HELPER vec gather_##type(__global const type* p, int step, int count) {                                    \
        if (LANES == 1 || !RAGGED || (step == 1 && count >= LANES)) return whole_##type(p);                    \
        return step ? gather_lanes_##type(p, step, count) : (vec)read_##type(p);                               \
    }                                                                                                          \
    HELPER void scatter_##type(__global type* p, int step, int count, vec value) {                             \
        if (LANES == 1 || !RAGGED || (step == 1 && count >= LANES)) put_whole_##type(p, value);                \
        else scatter_lanes_##type(p, step, count, value);                                                      \
    }
STRIDED_ACCESS(float)
STRIDED_ACCESS(half)

#define GATHER(t, index, step, count) PASTE(gather_, t##_TYPE)(AT(t, index), step, count)
#define SCATTER(t, index, step, count, value) PASTE(scatter_, t##_TYPE)(AT(t, index), step, count, value)
#define LOAD_VECTOR(t, index, count) GATHER(t, index, 1, count)
#define STORE_VECTOR(t, index, count, value) SCATTER(t, index, 1, count, value)
#define READ_ALIGNED(t, pointer) PASTE(aligned_, t##_TYPE)(pointer)

HELPER float sum_of_lanes(vec value) {
    float lanes[LANES], total = 0;
    VSTORE(value, lanes);
    UNROLLED (int i = 0; i < LANES; i++) total += lanes[i];
    return total;
}
