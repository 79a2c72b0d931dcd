"""Net surgery: fold each BatchNorm and Scale into the layer before it, and save the smaller model.

    python examples/net_surgery.py folded                    # the bundled digit classifier
    python examples/net_surgery.py folded deploy.prototxt weights.caffemodel

It writes the model into the folder, as `caffe-lite deploy --fold` does, and compares the two nets.
"""

import argparse
from collections import Counter

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.tools.deployment import deploy


def describe(net: caffe.Net) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in Counter(layer.type for layer in net.layers).items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", help="where the new files go")
    parser.add_argument("prototxt", nargs="?", default=demo.PROTOTXT)
    parser.add_argument("caffemodel", nargs="?", default=demo.CAFFEMODEL)
    args = parser.parse_args()

    result = deploy([args.prototxt, args.caffemodel], args.folder, fold=True)
    print("before:", describe(caffe.Net(args.prototxt, args.caffemodel, caffe.TEST)))
    print("after: ", describe(caffe.Net(result.prototxt, result.caffemodel, caffe.TEST)))
    print(f"folded {len(result.folded)} layers; largest error: {result.largest_error:.1e}")


if __name__ == "__main__":
    main()
