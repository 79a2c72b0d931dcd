"""A layer written in Python, whose top has as many rows as the data calls for.

    python examples/python_layer.py

It is added to the bundled digit classifier, and keeps the answers that the net is sure of.
"""

import json

import numpy as np

import caffe_lite as caffe  # a layer's module may also say `import caffe`
from caffe_lite import demo

# `module` is imported, so it must be on Python's path. This file is, since it is the script.
SURE_ANSWERS = """
layer {
  name: "sure" type: "Python" bottom: "prob" top: "sure"
  python_param { module: "python_layer" layer: "SureAnswers" param_str: '{"threshold": 0.9}' }
}
"""


class SureAnswers(caffe.Layer):
    """From batch x classes scores to rows of image, class and score."""

    def setup(self, bottom, top):
        self.threshold = json.loads(self.param_str)["threshold"]

    def reshape(self, bottom, top):
        top[0].reshape(1, 3)  # until forward knows better

    def forward(self, bottom, top):
        scores = bottom[0].data
        images, classes = np.nonzero(scores > self.threshold)
        top[0].reshape(len(images), 3)
        top[0].data[...] = np.column_stack([images, classes, scores[images, classes]])


def main() -> None:
    net = caffe.Net(demo.PROTOTXT.read_bytes() + SURE_ANSWERS.encode(), caffe.TEST, weights=demo.CAFFEMODEL)
    four, seven = (caffe.io.load_image(demo.IMAGES[digit], color=False).transpose(2, 0, 1) for digit in (4, 7))
    batch = np.stack([four, np.zeros_like(four), seven])
    net.blobs["data"].reshape(*batch.shape)
    for image, digit, score in net.forward(data=batch)["sure"]:
        print(f"image {image:.0f} is a {digit:.0f} ({score:.3f})")


if __name__ == "__main__":
    main()
