// Convolution as a matrix product in local memory. A team of DOWN x ACROSS work-items stages a SLICE of both
// operands at a time, and each sums ROWS pixels by VECTORS float4s of outputs. The weights are one panel a group.
// A layer too small to fill the device is cut into `splits` along its sums, which partial_sums.cl then adds up.
#include "vectors.h"
#include "epilogue.h"
#include "product.h"

#define TEAM (DOWN * ACROSS)
#define PIXELS (DOWN * ROWS)
#define COLUMNS (ACROSS * VECTORS)  // in float4s, as are the next three
#define QUADS (SLICE / 4)
#define INPUT_LOADS (PIXELS * QUADS / TEAM)
#define WEIGHT_LOADS ((SLICE * COLUMNS + TEAM - 1) / TEAM)

__kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void staged_convolution(
    int items, PRODUCT, int splits, int split_steps, int y_split_step, EPILOGUE
) {
    __local float4 staged_inputs[PIXELS][QUADS + 1];  // the spare column spreads rows over the banks
    __local float4 staged_weights[SLICE * COLUMNS];

    const int item = get_group_id(0), member = get_local_id(0), down = member / ACROSS, across = member % ACROSS;
    const int blocks = divide_up(pixels, PIXELS), steps = KERNEL_HEIGHT * KERNEL_WIDTH * depth;
    const int first_column = item % panels * COLUMNS, first_pixel = item / panels % blocks * PIXELS;
    const int split = item / panels / blocks % splits, group = item / panels / blocks / splits;
    const int first = split * split_steps, last = min(first + split_steps, steps), columns = divide_up(outputs, 4);
    POINTER(x) inputs = AT(x, group * x_group_step);
    POINTER(weights) matrix = AT(weights, (size_t)group * steps * columns * 4);

    Window windows[INPUT_LOADS];
    UNROLLED (int n = 0; n < INPUT_LOADS; n++)
        windows[n] = WINDOW_OF(min(first_pixel + (member + n * TEAM) / QUADS, pixels - 1));
    float4 sums[ROWS][VECTORS];
    UNROLLED (int r = 0; r < ROWS; r++) UNROLLED (int v = 0; v < VECTORS; v++) sums[r][v] = 0;

    // Each turn fetches a slice into registers, and hides that wait behind the arithmetic on the slice before.
    for (int start = first; start < last + SLICE; start += SLICE) {
        float fetched_inputs[INPUT_LOADS][4];
        float4 fetched_weights[WEIGHT_LOADS];
        UNROLLED (int lane = 0; lane < 4; lane += BY_FOURS ? 4 : 1) {
            const int k = start + member % QUADS * 4 + lane;
            const int run = KERNEL_HEIGHT * KERNEL_WIDTH == 1 ? 0 : (uint)k / depth;
            const int i = run / KERNEL_WIDTH, j = run % KERNEL_WIDTH;
            UNROLLED (int n = 0; n < INPUT_LOADS; n++) {
                const bool wanted = k < last && INSIDE(windows[n], i, j);
                POINTER(x) source = inputs + (RUN_START(windows[n], i, j) + k - run * depth);
                if (BY_FOURS) {
                    const float4 four = wanted ? READ_ALIGNED(x, source) : (float4)0;
                    fetched_inputs[n][0] = four.x, fetched_inputs[n][1] = four.y;
                    fetched_inputs[n][2] = four.z, fetched_inputs[n][3] = four.w;
                } else {
                    fetched_inputs[n][lane] = wanted ? READ(x, source) : 0;
                }
            }
        }
        UNROLLED (int n = 0; n < WEIGHT_LOADS; n++) {
            const int k = start + (member + n * TEAM) / COLUMNS, column = first_column + member % COLUMNS;
            const bool wanted = k < last && column < columns;
            fetched_weights[n] = wanted ? READ_ALIGNED(weights, matrix + (k * columns + column) * 4) : (float4)0;
        }

        if (start > first) {
            UNROLLED (int quad = 0; quad < QUADS; quad++) {
                float4 factors[4][VECTORS];
                UNROLLED (int k = 0; k < 4; k++) UNROLLED (int v = 0; v < VECTORS; v++)
                    factors[k][v] = staged_weights[(quad * 4 + k) * COLUMNS + v * ACROSS + across];
                UNROLLED (int r = 0; r < ROWS; r++) {
                    const float4 four = staged_inputs[r * DOWN + down][quad];
                    UNROLLED (int v = 0; v < VECTORS; v++) ADD_FOUR_STEPS(sums[r][v], four, factors, v);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (int n = 0; n < INPUT_LOADS; n++) {
            const float* four = fetched_inputs[n];
            staged_inputs[(member + n * TEAM) / QUADS][member % QUADS] = (float4)(four[0], four[1], four[2], four[3]);
        }
        UNROLLED (int n = 0; n < WEIGHT_LOADS; n++)
            if (member + n * TEAM < SLICE * COLUMNS) staged_weights[member + n * TEAM] = fetched_weights[n];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLLED (int v = 0; v < VECTORS; v++) {
        const int output = (first_column + v * ACROSS + across) * 4;
        UNROLLED (int r = 0; r < ROWS; r++) {
            const int pixel = first_pixel + r * DOWN + down;
            if (output < outputs && pixel < pixels) {
                const int index = split * y_split_step + group * y_group_step + pixel * pitch + output;
                FINISH_AT(index, sums[r][v], pixel, group * channel_group_step + output, outputs - output)
            }
        }
    }
}
