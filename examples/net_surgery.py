"""Net surgery: fold each BatchNorm and Scale into the convolution before it, and save the smaller model.

    python examples/net_surgery.py folded                    # the bundled digit classifier
    python examples/net_surgery.py folded deploy.prototxt weights.caffemodel

It writes folded.prototxt and folded.caffemodel, and compares the two nets.
"""

import argparse
from pathlib import Path

import numpy as np
from google.protobuf import text_format

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.proto import caffe_pb2


def fold(definition: caffe_pb2.NetParameter, net: caffe.Net) -> dict[str, list[np.ndarray]]:
    """Remove the layers from the definition, and return the weights of those that are left."""
    weights = {name: [blob.data.copy() for blob in blobs] for name, blobs in net.params.items()}
    layers = definition.layer
    index = 0
    while index + 1 < len(layers):
        conv, after = layers[index], layers[index + 1]
        in_place = list(conv.top) == list(after.bottom) == list(after.top)
        if conv.type != "Convolution" or after.type not in ("BatchNorm", "Scale") or not in_place:
            index += 1
            continue
        blobs = weights.pop(after.name)
        if after.type == "BatchNorm":
            mean, variance = (blob / (blobs[2][0] or np.inf) for blob in blobs[:2])  # they are sums, not means
            factor = 1 / np.sqrt(variance + after.batch_norm_param.eps)
            shift = -mean * factor
        else:
            factor, shift = blobs[0], blobs[1] if len(blobs) > 1 else 0
        kernel, bias, *_ = *weights[conv.name], 0
        weights[conv.name] = [kernel * factor[:, None, None, None], bias * factor + shift]
        conv.convolution_param.bias_term = True
        del layers[index + 1]
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", help="the new files' name, without an extension")
    parser.add_argument("prototxt", nargs="?", default=demo.PROTOTXT)
    parser.add_argument("caffemodel", nargs="?", default=demo.CAFFEMODEL)
    args = parser.parse_args()

    net = caffe.Net(args.prototxt, args.caffemodel, caffe.TEST)
    definition = text_format.Parse(Path(args.prototxt).read_text(), caffe_pb2.NetParameter())
    weights = fold(definition, net)
    Path(f"{args.output}.prototxt").write_text(str(definition))

    folded = caffe.Net(f"{args.output}.prototxt", caffe.TEST)
    for name, arrays in weights.items():
        for blob, array in zip(folded.params[name], arrays):
            blob.data[...] = array
    folded.save(f"{args.output}.caffemodel")

    inputs = {name: np.random.default_rng(0).random(net.blobs[name].shape) for name in net.inputs}
    before, after = net.forward(**inputs), folded.forward(**inputs)
    print(f"layers: {len(net.layers)} -> {len(folded.layers)}")
    print(f"largest difference: {max(np.abs(before[name] - after[name]).max() for name in before):.1e}")


if __name__ == "__main__":
    main()
