// An item's share of a channels-last map: some columns and some channels of one row.

#define PATCHES int out_height, int out_width, int patch_columns, int patch_channels

typedef struct {
    int image, row, first_column, last_column, first_channel, last_channel;  // the last ones are not included
} Patch;

HELPER Patch patch_of(int item, PATCHES, int channels) {
    const int deep = divide_up(channels, patch_channels), wide = divide_up(out_width, patch_columns);
    const int line = item / deep / wide;
    const int column = item / deep % wide * patch_columns, channel = item % deep * patch_channels;
    const Patch patch = {
        line / out_height, line % out_height,
        column, min(column + patch_columns, out_width), channel, min(channel + patch_channels, channels),
    };
    return patch;
}

#define PATCH_OF(item) patch_of(item, out_height, out_width, patch_columns, patch_channels, channels)
