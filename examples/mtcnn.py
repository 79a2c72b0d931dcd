"""Find faces with MTCNN (Zhang et al., 2016): a pyramid of input sizes, then two nets that refine the candidates.

    python examples/mtcnn.py photo.jpg det1.prototxt det1.caffemodel det2.prototxt det2.caffemodel \\
        det3.prototxt det3.caffemodel

The input's shape changes on every pass. `detect_faces` uses nothing but pycaffe's interface.
"""

import argparse
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

import caffe_lite as caffe

CELL, STRIDE = 12, 2  # the first net scores windows of 12 x 12 pixels, 2 apart


class Faces(NamedTuple):
    boxes: np.ndarray  # faces x (left, top, right, bottom)
    scores: np.ndarray
    landmarks: np.ndarray  # faces x (eyes, nose, corners of the mouth) x (x, y)


def run(net: caffe.Net, images: Sequence[Image.Image]) -> dict[str, np.ndarray]:
    # The models were trained from MATLAB, so they take columns before rows.
    batch = np.stack([np.asarray(image) for image in images]).transpose(0, 3, 2, 1)
    data = net.blobs["data"]
    data.reshape(*batch.shape)
    data.data[...] = (batch - np.float32(127.5)) / 128
    return net.forward()


def suppress(boxes: np.ndarray, scores: np.ndarray, limit: float, of_smaller: bool = False) -> list[int]:
    """The best boxes that overlap no better one by more than `limit`, as a part of their union or of the smaller."""
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    kept, waiting = [], np.argsort(-scores)
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        sides = np.minimum(boxes[best, 2:], boxes[rest, 2:]) - np.maximum(boxes[best, :2], boxes[rest, :2])
        shared = sides.clip(0).prod(axis=1)
        whole = np.minimum(areas[best], areas[rest]) if of_smaller else areas[best] + areas[rest] - shared
        kept.append(best)
        waiting = rest[shared <= limit * whole]
    return kept


def shifted(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return boxes + offsets * np.tile(boxes[:, 2:] - boxes[:, :2], 2)


def squared(boxes: np.ndarray) -> np.ndarray:
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    radii = sizes.max(axis=1, keepdims=True, initial=2) / 2
    return np.hstack([centres - radii, centres + radii]).round()


def crops(image: Image.Image, boxes: np.ndarray, size: int) -> list[Image.Image]:
    return [image.crop(tuple(box)).resize((size, size), Image.Resampling.BILINEAR) for box in boxes]


def pyramid(image: Image.Image, smallest_face: int) -> Iterator[tuple[float, Image.Image]]:
    """Each level has half the pixels of the one before, and is made from it."""
    scale, level = CELL / smallest_face, image
    while min(image.size) * scale >= CELL:
        level = level.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
        yield scale, level
        scale *= 0.709


def propose(net: caffe.Net, image: Image.Image, smallest_face: int, threshold: float) -> np.ndarray:
    found = [np.zeros((0, 9))]  # a box, its score and its offsets
    for scale, level in pyramid(image, smallest_face):
        out = run(net, [level])
        x, y = np.nonzero(out["prob1"][0, 1] > threshold)
        corners = STRIDE * np.stack([x, y], axis=1)
        boxes, scores = np.hstack([corners, corners + CELL]) / scale, out["prob1"][0, 1, x, y]
        found.append(np.column_stack([boxes, scores, out["conv4-2"][0, :, x, y]])[suppress(boxes, scores, 0.5)])
    rows = np.vstack(found)
    rows = rows[suppress(rows[:, :4], rows[:, 4], 0.7)]
    return squared(shifted(rows[:, :4], rows[:, 5:]))


def detect_faces(
    nets: Sequence[caffe.Net],
    image: Image.Image,
    smallest_face: int = 20,
    thresholds: Sequence[float] = (0.6, 0.7, 0.7),
) -> Faces:
    """The faces in an RGB image, best first. `nets` are the proposal, refinement and output nets."""
    boxes = propose(nets[0], image, smallest_face, thresholds[0])
    if len(boxes):
        out = run(nets[1], crops(image, boxes, 24))
        good = np.flatnonzero(out["prob1"][:, 1] > thresholds[1])
        good = good[suppress(boxes[good], out["prob1"][good, 1], 0.7)]
        boxes = squared(shifted(boxes[good], out["conv5-2"][good]))
    if not len(boxes):
        return Faces(boxes, np.zeros(0), np.zeros((0, 5, 2)))
    out = run(nets[2], crops(image, boxes, 48))
    points = out["conv6-3"].reshape(-1, 2, 5).transpose(0, 2, 1)
    landmarks = boxes[:, None, :2] + points * (boxes[:, None, 2:] - boxes[:, None, :2])
    boxes, scores = shifted(boxes, out["conv6-2"]), out["prob1"][:, 1]
    good = np.flatnonzero(scores > thresholds[2])
    good = good[suppress(boxes[good], scores[good], 0.7, of_smaller=True)]
    return Faces(boxes[good], scores[good], landmarks[good])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("image")
    parser.add_argument("files", nargs=6, help="the prototxt and the caffemodel of each of the three nets")
    parser.add_argument("--smallest-face", type=int, default=20, help="in pixels")
    args = parser.parse_args()

    nets = [caffe.Net(*pair, caffe.TEST) for pair in zip(args.files[::2], args.files[1::2])]
    faces = detect_faces(nets, Image.open(args.image).convert("RGB"), args.smallest_face)
    for box, score, landmarks in zip(*faces):
        print(f"score {score:.2f}, box {[round(v) for v in box]}, nose {[round(v) for v in landmarks[2]]}")


if __name__ == "__main__":
    main()
