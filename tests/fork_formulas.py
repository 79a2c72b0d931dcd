"""The later forks' layers as plain loops in float64."""

import itertools
import math

import formulas
import numpy as np


def bilinear(planes, row, column, repeats_border=False):
    """Every plane at one point."""
    height, width = planes.shape[1:]
    if repeats_border:
        row, column = np.clip(row, 0, height - 1), np.clip(column, 0, width - 1)
    found = np.zeros(len(planes))
    for i, j in itertools.product(*((math.floor(at), math.floor(at) + 1) for at in (row, column))):
        if 0 <= i < height and 0 <= j < width:
            found += planes[:, i, j] * (1 - abs(row - i)) * (1 - abs(column - j))
    return found


def inside_or(planes, row, column, fill=0):
    is_inside = 0 <= row < planes.shape[1] and 0 <= column < planes.shape[2]
    return bilinear(planes, row, column, True) if is_inside else np.full(len(planes), fill)


def by_pixel(count, size, channels_at):
    pixels = np.array([channels_at(*place) for place in np.ndindex(count, *size)], float)
    return pixels.reshape(count, *size, -1).transpose(0, 3, 1, 2)


def warp(x, places):
    return by_pixel(len(x), x.shape[2:], lambda n, i, j: bilinear(x[n], places[n, 1, i, j], places[n, 0, i, j]))


def flow_warp(x, flow, fill=0):
    def at(n, i, j):
        return inside_or(x[n], i + flow[n, 1, i, j], j + flow[n, 0, i, j], fill)

    return by_pixel(len(x), x.shape[2:], at)


def transform(x, theta, size):
    def at(n, i, j):
        row, column = theta[n].reshape(2, 3) @ [2 * i / size[0] - 1, 2 * j / size[1] - 1, 1]
        return bilinear(x[n], (row + 1) / 2 * x.shape[2], (column + 1) / 2 * x.shape[3])

    return by_pixel(len(x), size, at)


def correlation(a, b, pad, kernel_size, max_displacement, stride_1=1, stride_2=1, correlation_type="MULTIPLY"):
    a, b = (np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)]) for x in (a, b))
    size = [math.ceil((side - 2 * max_displacement - kernel_size + 1) / stride_1) for side in a.shape[2:]]
    reach = max_displacement // stride_2
    moves = list(itertools.product(range(-reach * stride_2, reach * stride_2 + 1, stride_2), repeat=2))

    def patch(x, i, j):
        return x[:, i : i + kernel_size, j : j + kernel_size]

    def at(n, i, j):
        i, j = i * stride_1 + max_displacement, j * stride_1 + max_displacement
        own, others = patch(a[n], i, j), [patch(b[n], i + down, j + across) for down, across in moves]
        return [(abs(own - other) if correlation_type == "SUBTRACT" else own * other).mean() for other in others]

    return by_pixel(len(a), size, at)


def triangle(distance):
    return np.maximum(1 - abs(distance), 0)


def cubic(distance):
    d = abs(distance)
    return np.select([d <= 1, d < 2], [1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2])


def _weighted_mean(planes, row, column, widths, weight_at):
    rows, columns = np.indices(planes.shape[1:])
    weights = weight_at((row - rows) / widths[0]) * weight_at((column - columns) / widths[1])
    return (planes * weights).sum((1, 2)) / weights.sum()


def resample(x, size, weight_at=triangle, antialias=True):
    down, across = steps = np.divide(x.shape[2:], size)
    widths = steps if antialias and max(steps) > 1 else (1, 1)

    def at(n, i, j):
        return _weighted_mean(x[n], i * down + across / 2 - 0.5, j * across + down / 2 - 0.5, widths, weight_at)

    return by_pixel(len(x), size, at)


def downsample(x, size):
    steps = np.subtract(x.shape[2:], 1) / np.subtract(size, 1)
    return by_pixel(len(x), size, lambda n, i, j: _weighted_mean(x[n], i * steps[0], j * steps[1], steps, triangle))


def corners_aligned(x, size):
    steps = np.subtract(x.shape[2:], 1) / np.subtract(size, 1)
    return by_pixel(len(x), size, lambda n, i, j: bilinear(x[n], i * steps[0], j * steps[1], True))


def convolve_volume(x, w, b, stride, pad):
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], (2, 3, 4))
    strided = windows[:, :, :: stride[0], :: stride[1], :: stride[2]]
    return np.einsum("ncthwijk,ocijk->nothw", strided, w) + np.reshape(b, (-1, 1, 1, 1))


def pool_volume(x, kernel, stride, pad, size, is_max):
    out = np.zeros((*x.shape[:2], *size))
    for place in np.ndindex(*size):
        starts = np.multiply(place, stride) - pad
        stops = np.minimum(starts + kernel, np.add(x.shape[2:], pad))
        window = x[(..., *map(slice, np.maximum(starts, 0), stops))]
        out[(..., *place)] = window.max((2, 3, 4)) if is_max else window.sum((2, 3, 4)) / np.prod(stops - starts)
    return out


def deformable(x, offsets, w, b, stride, pad, dilation, groups):
    moves = offsets.reshape(len(x), groups, *w.shape[2:], 2, *offsets.shape[2:])

    def at(n, i, j):
        total = b.copy()
        for group, row, column in np.ndindex(groups, *w.shape[2:]):
            place = np.multiply((i, j), stride) - pad + np.multiply((row, column), dilation)
            read = inside_or(np.split(x[n], groups)[group], *place + moves[n, group, row, column, :, i, j])
            total += np.split(w[:, :, row, column], groups, axis=1)[group] @ read
        return total

    return by_pixel(len(x), offsets.shape[2:], at)


def dense_block(x, *blobs, transitions):
    *blobs, (factor,) = blobs

    def activated(x, scale, bias, mean, variance):
        return np.maximum((x - mean / factor) / np.sqrt(variance / factor + 1e-5) * scale + bias, 0)

    for index in range(transitions):
        kernel, *own = blobs[index::transitions]
        y = activated(x, *own[:4])
        if own[4:]:
            y = activated(formulas.convolve(y, own[4]), *own[5:])
        x = np.concatenate([x, formulas.convolve(y, kernel[..., ::-1, ::-1], pad=(1, 1))], 1)
    return x


def greedy_labels(scores, blank, lengths=None):
    steps, streams, _ = scores.shape
    out = np.full((streams, steps, 1, 1), -1.0)
    for n, length in enumerate(lengths or [steps] * streams):
        labels = [label for label, _ in itertools.groupby(scores[:length, n].argmax(1)) if label != blank]
        out[n, : len(labels), 0, 0] = labels
    return out


def lstm(x, goes_on, w_x, w_h, b):
    h = c = np.zeros((x.shape[1], w_h.shape[1]))
    steps = []
    for values, carried in zip(x, goes_on[..., None]):
        gates = np.split(values @ w_x.T + (carried * h) @ w_h.T + b, 4, axis=1)
        admit, forget, emit = (1 / (1 + np.exp(-gate)) for gate in gates[:3])
        c = carried * forget * c + admit * np.tanh(gates[3])
        h = emit * np.tanh(c)
        steps.append(h)
    return np.array(steps)


def spread(x, kernel, stride, size, averages=False):
    out = np.zeros((*x.shape[:2], *size))
    for i, j in np.ndindex(x.shape[2:]):
        window = out[..., i * stride : i * stride + kernel, j * stride : j * stride + kernel]
        window += x[..., i, j, None, None] / (window[0, 0].size if averages else 1)
    return out


def unpool(x, mask, size):
    out = np.zeros((*x.shape[:2], math.prod(size)))
    for place in np.ndindex(x.shape):
        out[(*place[:2], int(mask[place]))] = x[place]
    return out.reshape(*x.shape[:2], *size)


def align_corners(x, regions, bins, scale, pad_ratio):
    def at(index, i, j):
        image, near, far = int(regions[index, 0]), regions[index, 2:0:-1], regions[index, 4:2:-1]
        margin = (far - near + 1) * pad_ratio
        place = (near - margin + (far - near + 2 * margin) / bins * (i, j)) * scale - 0.5
        is_outside = (place < -0.5).any() or (place > np.subtract(x.shape[2:], 0.5)).any() or (far <= near).any()
        return np.zeros(x.shape[1]) if is_outside else bilinear(x[image], *place, True)

    return by_pixel(len(regions), np.add(bins, 1), at)


def align_bins(x, regions, bins, scale, ratio):
    def at(index, i, j):
        image, near, far = int(regions[index, 0]), regions[index, 2:0:-1] * scale, regions[index, 4:2:-1] * scale
        total = np.zeros(x.shape[1])
        for point in np.ndindex(ratio, ratio):
            place = near + np.maximum(far - near, 1) / bins * ((i, j) + np.add(point, 0.5) / ratio)
            if (place >= -1).all() and (place <= x.shape[2:]).all():
                total += bilinear(x[image], *place, True)
        return total / ratio**2

    return by_pixel(len(regions), bins, at)


def moved_boxes(offsets, regions, mean, deviation):
    rows = []
    for (dx, dy, dw, dh), (image, x1, y1, x2, y2) in zip(offsets[:, 4:] * deviation + mean, regions):
        width, height = x2 - x1 + 1, y2 - y1 + 1
        new_width, new_height = width * math.exp(dw), height * math.exp(dh)
        left = (x1 + x2) / 2 + dx * width - (new_width - 1) / 2
        upper = (y1 + y2) / 2 + dy * height - (new_height - 1) / 2
        rows.append([image, left, upper, left + new_width - 1, upper + new_height - 1])
    return np.reshape(rows, (-1, 5, 1, 1))
