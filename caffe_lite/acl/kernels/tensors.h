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

// A CPU indexes private arrays at little cost, and its driver is slow to compile long code.
#if ON_CPU
#define UNROLLED_ON_GPU _Pragma("nounroll") for
#define TWICE_ON_GPU _Pragma("nounroll") for  // twice, a wide tile would spill its sums
#define SELDOM static __attribute__((noinline))
#else
#define TWICE_ON_GPU _Pragma("unroll 2") for
#define UNROLLED_ON_GPU UNROLLED
#define SELDOM HELPER
#endif

// Into the level 2 cache. It is harmless at any address.
#if ON_CPU && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FETCH(address) __builtin_prefetch((const void*)(size_t)(address), 0, 2)
#else
#define FETCH(address)
#endif

HELPER float read_float(__global const float* p) { return *p; }
HELPER float read_half(__global const half* p) { return vload_half(0, p); }
HELPER void write_float(__global float* p, float value) { *p = value; }
HELPER void write_half(__global half* p, float value) { vstore_half(value, 0, p); }

HELPER int divide_up(int a, int b) { return (a + b - 1) / b; }
