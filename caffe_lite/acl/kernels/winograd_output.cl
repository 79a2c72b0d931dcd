// Winograd's transform of the products into outputs, and the epilogue.
#include "vectors.h"
#include "epilogue.h"
#include "winograd.h"

__kernel void winograd_output(int items, INPUT(products), TILES, int out_height, int out_width, EPILOGUE) {
    const int item = get_global_id(0);
    if (item >= items) return;

    FIND_TILE(item);
    for (int channel = first_channel; channel < last_channel; channel += LANES) {
        vec columns[TILE][SIDE];
        UNROLLED (int i = 0; i < SIDE; i++) {
            vec row[SIDE];
            UNROLLED (int j = 0; j < SIDE; j++) {
                const int index = (i * SIDE + j) * position_step + tile * channels + channel;
                row[j] = LOAD_VECTOR(products, index, channels - channel);
            }
            UNROLLED (int j = 0; j < TILE; j++) columns[j][i] = transform(j, row);
        }
        UNROLLED_ON_GPU (int j = 0; j < TILE; j++) {
            UNROLLED (int i = 0; i < TILE; i++) {
                const int pixel = (image * out_height + tile_top + i) * out_width + tile_left + j;
                if (tile_top + i < out_height && tile_left + j < out_width)
                    FINISH(transform(i, columns[j]), pixel, channel, channels - channel)
            }
        }
    }
}
