// Comes before every kernel. A tensor is stored as float or as half, and is always read and written as float.
// The host finds a kernel's parameters by name, and defines <tensor>_TYPE for each of its tensors.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#define INPUT(t) __global const t##_TYPE* t##_buffer, int t##_offset
#define OUTPUT(t) __global t##_TYPE* t##_buffer, int t##_offset  // it can be read too

#define LOAD(t, index) READ(t, AT(t, index))
#define STORE(t, index, value) PASTE(write_, t##_TYPE)(AT(t, index), value)

// The same through pointers, for inner loops.
#define POINTER(t) __global const t##_TYPE*
#define AT(t, index) (t##_buffer + t##_offset + (index))
#define READ(t, pointer) PASTE(read_, t##_TYPE)(pointer)

#define HELPER static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll") for

HELPER float read_float(__global const float* p) { return *p; }
HELPER float read_half(__global const half* p) { return vload_half(0, p); }
HELPER void write_float(__global float* p, float value) { *p = value; }
HELPER void write_half(__global half* p, float value) { vstore_half(value, 0, p); }

HELPER int divide_up(int a, int b) { return (a + b - 1) / b; }
