// Convolution in a register tile of ROWS pixels by VECTORS vectors of outputs.
// An item is one panel of weights times a block of pixels. Runs outside the map are read from `zeros`.
#include "vectors.h"
#include "epilogue.h"
#include "product.h"

#define PANEL (VECTORS * LANES)
#define FETCHES ((PANEL + 31) / 32)  // in a step: enough for two tiles to fetch a whole panel

__kernel void convolution(int items, PRODUCT, INPUT(zeros), int block, EPILOGUE) {
    const int item = get_global_id(0);
    if (item >= items) return;

    const int blocks = divide_up(pixels, block), panel = item % panels, group = item / panels / blocks;
    const int first = item / panels % blocks * block, last = min(first + block, pixels);
    POINTER(x) inputs = AT(x, group * x_group_step);
    const size_t panel_size = (size_t)KERNEL_HEIGHT * KERNEL_WIDTH * depth * PANEL;
    POINTER(weights) packed = AT(weights, (group * panels + panel) * panel_size);

    // While the tiles pass over this panel, each fetches its share of the next, which the next item will want.
    size_t ahead = (size_t)(packed + panel_size);
    const int fetch_bytes = min((int)sizeof(*packed) * PANEL / FETCHES / divide_up(last - first, ROWS) + 1, 64);

    for (int pixel = first; pixel < last; pixel += ROWS) {
        Window windows[ROWS];
        vec sums[ROWS][VECTORS];
        UNROLLED (int r = 0; r < ROWS; r++) {
            windows[r] = WINDOW_OF(min(pixel + r, last - 1));
            UNROLLED (int v = 0; v < VECTORS; v++) sums[r][v] = 0;
        }
        if (residual_pitch) {
            const int start = pixel * residual_pitch + group * channel_group_step + panel * PANEL;
            UNROLLED (int r = 0; r < ROWS; r++) UNROLLED (int v = 0; v < VECTORS; v++)
                FETCH(AT(residual, start + r * residual_pitch + v * LANES));
        }
        POINTER(weights) w = packed;
        _Pragma("nounroll") for (int run = 0; run < KERNEL_HEIGHT * KERNEL_WIDTH; run++) {
            const int i = run / KERNEL_WIDTH, j = run % KERNEL_WIDTH;
            POINTER(x) runs[ROWS];
            UNROLLED (int r = 0; r < ROWS; r++)
                runs[r] = INSIDE(windows[r], i, j) ? inputs + RUN_START(windows[r], i, j) : (POINTER(x))AT(zeros, 0);
#if BY_FOURS
            for (int k = 0; k < depth; k += 4, w += 4 * PANEL) {
                float4 factors[4][VECTORS];
                UNROLLED (int step = 0; step < 4; step++) UNROLLED (int v = 0; v < VECTORS; v++)
                    factors[step][v] = READ_ALIGNED(weights, w + step * PANEL + v * 4);
                UNROLLED (int r = 0; r < ROWS; r++) {
                    const float4 four = READ_ALIGNED(x, runs[r] + k);
                    UNROLLED (int v = 0; v < VECTORS; v++) ADD_FOUR_STEPS(sums[r][v], four, factors, v);
                }
            }
#else
            TWICE_ON_GPU (int k = 0; k < depth; k++, w += PANEL) {
                UNROLLED (int fetch = 0; fetch < FETCHES; fetch++) FETCH(ahead += fetch_bytes);
                vec factors[VECTORS];
                UNROLLED (int v = 0; v < VECTORS; v++) factors[v] = READ_ALIGNED(weights, w + v * LANES);
                UNROLLED (int r = 0; r < ROWS; r++) {
                    const vec input = READ(x, runs[r] + k);
                    UNROLLED (int v = 0; v < VECTORS; v++) sums[r][v] += input * factors[v];
                }
            }
#endif
        }
        vec results[ROWS][VECTORS];  // a copy, so that the sums stay in registers if the loop below is not unrolled
        UNROLLED (int r = 0; r < ROWS; r++) UNROLLED (int v = 0; v < VECTORS; v++) results[r][v] = sums[r][v];
        UNROLLED_ON_GPU (int v = 0; v < VECTORS; v++) {
            const int output = panel * PANEL + v * LANES;
            if (output >= outputs) break;
            UNROLLED_ON_GPU (int r = 0; r < ROWS; r++) {
                if (pixel + r >= last) break;
                const int index = group * y_group_step + (pixel + r) * pitch + output;
                FINISH_AT(index, results[r][v], pixel + r, group * channel_group_step + output, outputs - output)
            }
        }
    }
}
