// Winograd's transform of the inputs.
#include "vectors.h"
#include "winograd.h"

__kernel void winograd_input(
    int items, INPUT(x), int x_pitch, int height, int width, int channels, int pad_top, int pad_left, TILES,
    OUTPUT(spectra)
) {
    const int item = get_global_id(0);
    if (item >= items) return;

    FIND_TILE(item);
    const int top = tile_top - pad_top, left = tile_left - pad_left;
    for (int channel = first_channel; channel < last_channel; channel += LANES) {
        vec columns[SIDE][SIDE];
        UNROLLED (int i = 0; i < SIDE; i++) {
            const int source = ((image * height + top + i) * width + left) * x_pitch + channel;
            vec row[SIDE];
            UNROLLED (int j = 0; j < SIDE; j++) {
                const bool inside = (uint)(top + i) < height && (uint)(left + j) < width;
                row[j] = inside ? LOAD_VECTOR(x, source + j * x_pitch, channels - channel) : (vec)0;
            }
            UNROLLED (int j = 0; j < SIDE; j++) columns[j][i] = transform(j, row);
        }
        UNROLLED (int j = 0; j < SIDE; j++) {
            UNROLLED (int i = 0; i < SIDE; i++) {
                const int index = (i * SIDE + j) * position_step + tile * channels + channel;
                STORE_VECTOR(spectra, index, channels - channel, transform(i, columns[j]));
            }
        }
    }
}
