"""Classify images the pycaffe way. Without arguments it reads the bundled digits.

python examples/classify.py
python examples/classify.py deploy.prototxt weights.caffemodel cat.jpg --raw-scale 255 --mean 104 117 123 --bgr
"""

import argparse

import numpy as np

import caffe_lite as caffe
from caffe_lite import demo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prototxt", nargs="?", default=demo.PROTOTXT)
    parser.add_argument("caffemodel", nargs="?", default=demo.CAFFEMODEL)
    parser.add_argument("images", nargs="*", default=demo.IMAGES)
    parser.add_argument("--raw-scale", type=float, default=1, help="the value of white; most models want 255")
    parser.add_argument("--mean", type=float, nargs="+", help="one value a channel, in the model's order")
    parser.add_argument("--bgr", action="store_true", help="the model takes blue first")
    args = parser.parse_args()

    net = caffe.Net(args.prototxt, args.caffemodel, caffe.TEST)
    name = net.inputs[0]
    data = net.blobs[name]
    data.reshape(1, *data.shape[1:])

    transformer = caffe.io.Transformer({name: data.shape})
    transformer.set_transpose(name, (2, 0, 1))
    transformer.set_raw_scale(name, args.raw_scale)
    if args.mean:
        transformer.set_mean(name, np.array(args.mean))
    if args.bgr:
        transformer.set_channel_swap(name, (2, 1, 0))

    for path in args.images:
        data.data[0] = transformer.preprocess(name, caffe.io.load_image(path, color=data.channels == 3))
        scores = net.forward()[net.outputs[0]].ravel()
        print(f"{path}: class {scores.argmax()} ({scores.max():.3f})")


if __name__ == "__main__":
    main()
