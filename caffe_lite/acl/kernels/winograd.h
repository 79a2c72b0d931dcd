// What Winograd's two transforms share. A tile has TILE x TILE outputs and SIDE x SIDE inputs.
// Transformed values are (position, tile, channel). An item is some channels of one tile.

#define TILES int first_tile, int tiles_high, int tiles_wide, int patch_channels, int position_step

__constant float matrix[][SIDE] = MATRIX;

// One row of the matrix times SIDE values. Once unrolled, the zeros and ones cost nothing.
HELPER vec transform(int row, const vec* values) {
    vec total = -0.0f;
    UNROLLED (int k = 0; k < SIDE; k++)
        if (matrix[row][k] != 0) total += matrix[row][k] * values[k];
    return total;
}

#define FIND_TILE(item)                                                                                  \
    const int deep = divide_up(channels, patch_channels), tile = item / deep;                            \
    const int first_channel = item % deep * patch_channels;                                              \
    const int last_channel = min(first_channel + patch_channels, channels);                              \
    const int line = (first_tile + tile) / tiles_wide, image = line / tiles_high;                        \
    const int tile_top = line % tiles_high * TILE, tile_left = (first_tile + tile) % tiles_wide * TILE
