"""What skipping zeros gains on trained weights: timm's ResNet-50, which is fetched from Hugging Face, on a photograph.

pip install huggingface_hub safetensors
python benchmarks/zeros.py photo.jpg
"""

import statistics
import sys
import time
from unittest import mock

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import caffe_lite as caffe
from caffe_lite import layers as L
from caffe_lite.net_spec import Top

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ROUNDS = 200

Arrays = dict[str, np.ndarray]


def resnet50(trained: Arrays) -> caffe.Net:
    params: dict[str, list[np.ndarray]] = {}

    def normalised(x: Top, name: str, norm: str, stride: int = 1) -> Top:
        weights = trained[f"{name}.weight"]
        outputs, _, side, _ = weights.shape
        scale = trained[f"{norm}.weight"] / np.sqrt(trained[f"{norm}.running_var"] + 1e-5)
        shift = trained[f"{norm}.bias"] - scale * trained[f"{norm}.running_mean"]
        params[name] = [weights * scale.reshape(-1, 1, 1, 1), shift]
        return L.Convolution(x, name=name, num_output=outputs, kernel_size=side, stride=stride, pad=side // 2)

    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [1, 3, 224, 224]})
    x = L.ReLU(normalised(spec.data, "conv1", "bn1", 2))
    x = L.Pooling(x, kernel_size=3, stride=2, pad=1, round_mode=caffe.params.Pooling.FLOOR)
    for stage, count in enumerate((3, 4, 6, 3), 1):
        for repeat in range(count):
            block, stride = f"layer{stage}.{repeat}", 2 if stage > 1 and not repeat else 1
            y = L.ReLU(normalised(x, f"{block}.conv1", f"{block}.bn1"))
            y = L.ReLU(normalised(y, f"{block}.conv2", f"{block}.bn2", stride))
            shortcut = x if repeat else normalised(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = L.ReLU(L.Eltwise(shortcut, normalised(y, f"{block}.conv3", f"{block}.bn3")))
    spec.fc = L.InnerProduct(L.Pooling(x, pool=caffe.params.Pooling.AVE, global_pooling=True), num_output=1000)
    params["fc"] = [trained["fc.weight"], trained["fc.bias"]]

    net = caffe.Net(spec.to_proto(), caffe.TEST)
    for name, arrays in params.items():
        for blob, array in zip(net.params[name], arrays, strict=True):
            blob.data[...] = array
    return net


def seconds(net: caffe.Net) -> float:
    start = time.perf_counter()
    net.forward()
    return time.perf_counter() - start


def main(photo: str) -> None:
    trained = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    picture = (caffe.io.resize_image(caffe.io.load_image(photo), (224, 224)) - MEAN) / DEVIATION
    x = picture.transpose(2, 0, 1)[None]
    skipping, dense = resnet50(trained), resnet50(trained)
    scores = skipping.forward(data=x)["fc"]
    with mock.patch("caffe_lite.cpu.direct.sparse_way", return_value=None):  # while its plan is made
        same_bits = np.array_equal(dense.forward(data=x)["fc"], scores)

    rounds = [(seconds(skipping), seconds(dense)) for _ in range(ROUNDS)]
    rectified = [blob.data for name, blob in skipping.blobs.items() if name.startswith("ReLU") and "split" not in name]
    zeros = statistics.mean(float((values == 0).mean()) for values in rectified)
    print(f"class {scores.argmax()}; {zeros:.0%} zeros after the average ReLU; the same bits either way: {same_bits}")
    print("skipping {:.1f} ms, dense {:.1f} ms".format(*1e3 * np.median(rounds, axis=0)))
    print(f"skipping / dense: {statistics.median(a / b for a, b in rounds):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
