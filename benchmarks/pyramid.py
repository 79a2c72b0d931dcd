"""Times whole MTCNN detections beside OpenCV 4, on a picture whose size is new every time.

python benchmarks/pyramid.py photo.jpg PNET RNET ONET    (folders with deploy.prototxt and weights.caffemodel)
"""

import statistics
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from engines import CAFFEMODEL, PROTOTXT
from PIL import Image

import caffe_lite as caffe

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from mtcnn import detect_faces  # noqa: E402

WIDTHS = 160, 320, 640, 1280
SIZES_A_WIDTH = 25


class OpenCVNet:
    """As much of pycaffe's Net as the example uses."""

    def __init__(self, folder: Path) -> None:
        self.net = cv2.dnn.readNetFromCaffe(str(folder / PROTOTXT), str(folder / CAFFEMODEL))
        self.outputs, self.blobs = self.net.getUnconnectedOutLayersNames(), {"data": self}

    def reshape(self, *shape: int) -> None:
        self.data = np.empty(shape, np.float32)

    def forward(self) -> dict[str, np.ndarray]:
        self.net.setInput(self.data)
        return dict(zip(self.outputs, self.net.forward(self.outputs)))


def main() -> None:
    photo, folders = Image.open(sys.argv[1]).convert("RGB"), [Path(name) for name in sys.argv[2:]]
    cv2.setNumThreads(caffe.get_num_threads())
    ours = [caffe.Net(folder / PROTOTXT, caffe.TEST, weights=folder / CAFFEMODEL) for folder in folders]
    theirs = [OpenCVNet(folder) for folder in folders]
    print("| Width | caffe_lite | OpenCV 4 | Ratio |\n|---|--:|--:|--:|")
    for least in WIDTHS:
        times: list[list[float]] = [[], []]
        for width in range(least, least + 3 * SIZES_A_WIDTH, 3):
            image, counts = photo.resize((width, width * photo.height // photo.width)), set()
            for nets, series in zip((ours, theirs), times):
                time.sleep(0.02)  # for the other's threads to stop spinning
                began = time.perf_counter()
                counts.add(len(detect_faces(nets, image).boxes))
                series.append(1e3 * (time.perf_counter() - began))
            assert len(counts) == 1, "the engines found different numbers of faces"
        first, second = map(statistics.median, times)
        print(f"| {least} to {width} | {first:.1f} | {second:.1f} | {first / second:.2f} |")


if __name__ == "__main__":
    main()
