"""Turn the pretrained timm/resnet18.a1_in1k into Caffe files, and label a photograph with them. No PyTorch is needed.

    pip install huggingface_hub safetensors
    python examples/resnet18_from_timm.py photo.jpg --output resnet18

The weights (47 MB) come from the Hugging Face hub. The classes' names come from microsoft/resnet-50's settings there.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import caffe_lite as caffe
from caffe_lite import layers as L
from caffe_lite import params as P

MODEL = "timm/resnet18.a1_in1k"
SIZE, CROP = 224, 0.95
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def convert(tensors: dict[str, np.ndarray], prototxt: Path, caffemodel: Path) -> None:
    spec, weights = caffe.NetSpec(), {}

    def add(name, top, *arrays):
        spec[name], weights[name] = top, arrays
        return top

    def convolve(x, conv, norm, stride):
        """A convolution and its batch normalisation, which in Caffe is a BatchNorm and a Scale."""
        kernel = tensors[f"{conv}.weight"]
        outputs, _, size, _ = kernel.shape
        settings = {"num_output": outputs, "kernel_size": size, "pad": size // 2, "stride": stride, "bias_term": False}
        x = add(conv, L.Convolution(x, **settings), kernel)
        x = add(norm, L.BatchNorm(x, in_place=True), tensors[f"{norm}.running_mean"], tensors[f"{norm}.running_var"], 1)
        scale = L.Scale(x, bias_term=True, in_place=True)
        return add(f"{norm}.scale", scale, tensors[f"{norm}.weight"], tensors[f"{norm}.bias"])

    x = add("data", L.Input(shape={"dim": [1, 3, SIZE, SIZE]}))
    x = add("relu", L.ReLU(convolve(x, "conv1", "bn1", 2), in_place=True))
    # PyTorch rounds a pooled size down, and Caffe up unless it is told otherwise.
    x = add("pool", L.Pooling(x, pool=P.Pooling.MAX, kernel_size=3, stride=2, pad=1, round_mode=P.Pooling.FLOOR))
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in tensors else 1
        shortcut = x if stride == 1 else convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = add(f"{block}.relu1", L.ReLU(convolve(x, f"{block}.conv1", f"{block}.bn1", stride), in_place=True))
        x = add(block, L.Eltwise(shortcut, convolve(x, f"{block}.conv2", f"{block}.bn2", 1)))
        x = add(f"{block}.relu2", L.ReLU(x, in_place=True))
    x = add("mean", L.Pooling(x, pool=P.Pooling.AVE, global_pooling=True))
    x = add("fc", L.InnerProduct(x, num_output=len(tensors["fc.bias"])), tensors["fc.weight"], tensors["fc.bias"])
    add("prob", L.Softmax(x))

    prototxt.write_text(str(spec.to_proto()))
    net = caffe.Net(prototxt, caffe.TEST)
    for name, blobs in net.params.items():
        for blob, values in zip(blobs, weights[name], strict=True):
            blob.data[...] = values
    net.save(caffemodel)


def prepare(path: str) -> np.ndarray:
    """The central square, as timm evaluates the model."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    side = int(SIZE / CROP)
    margin = (side - SIZE) // 2
    square = np.asarray(ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC))
    pixels = square[margin : margin + SIZE, margin : margin + SIZE] / 255
    return ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("image")
    parser.add_argument("--output", default="resnet18", help="the Caffe files' name, without an extension")
    args = parser.parse_args()

    prototxt, caffemodel = Path(f"{args.output}.prototxt"), Path(f"{args.output}.caffemodel")
    convert(load_file(hf_hub_download(MODEL, "model.safetensors")), prototxt, caffemodel)
    names = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]

    net = caffe.Net(prototxt, caffemodel, caffe.TEST)
    scores = net.forward(data=prepare(args.image))["prob"][0]
    for label in np.argsort(-scores)[:5]:
        print(f"{scores[label]:.3f} {names[str(label)]}")


if __name__ == "__main__":
    main()
