"""Which pixels does the demo's digit classifier look at?

    python examples/saliency.py [IMAGE] [--output saliency.png]

The picture shows the image, the gradient of the winning score, and a Grad-CAM map, side by side.
"""

import argparse

import numpy as np
from PIL import Image

import caffe_lite as caffe
from caffe_lite import demo

ZOOM = 8


def load_net():
    # Without force_backward, Caffe carries no gradient down to the input.
    definition = b"force_backward: true\n" + demo.PROTOTXT.read_bytes()
    return caffe.Net(definition, caffe.TEST, weights=demo.CAFFEMODEL)


def explain(net, image):
    """The digit in a 28 x 28 image, its score's gradient for each pixel, and a coarse map of the evidence for it."""
    digit = int(net.forward(data=image[None, None])["prob"].argmax())

    # Start below the softmax, whose gradient vanishes when the net is sure.
    net.blobs["fc"].diff[...] = np.eye(10)[digit]
    diffs = net.backward(start="fc", diffs=["conv3"])

    # Grad-CAM: the feature maps, each weighted by its mean gradient.
    importance = diffs["conv3"][0].mean(axis=(1, 2), keepdims=True)
    evidence = np.maximum((importance * net.blobs["conv3"].data[0]).sum(axis=0), 0)
    return digit, diffs["data"][0, 0].copy(), evidence


def panel(values):
    grey = np.abs(values) / max(np.abs(values).max(), 1e-30) * 255
    return np.asarray(Image.fromarray(grey.astype(np.uint8)).resize((28 * ZOOM, 28 * ZOOM), Image.NEAREST))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", default=demo.IMAGES[7], help="a white digit on black")
    parser.add_argument("--output", default="saliency.png")
    options = parser.parse_args(arguments)

    image = caffe.io.resize_image(caffe.io.load_image(options.image, color=False), (28, 28))[:, :, 0]
    digit, gradient, evidence = explain(load_net(), image)
    Image.fromarray(np.hstack([panel(image), panel(gradient), panel(evidence)])).save(options.output)
    print(f"The digit is {digit}. Wrote {options.output}.")


if __name__ == "__main__":
    main()
