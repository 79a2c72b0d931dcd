"""Find objects with an SSD model, through the interface of cv2.dnn. OpenCV itself is not needed.

python examples/detect_ssd.py deploy.prototxt res10_300x300_ssd.caffemodel photo.jpg --mean 104 177 123
"""

import argparse

import numpy as np
from PIL import Image, ImageDraw

from caffe_lite import dnn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prototxt")
    parser.add_argument("caffemodel")
    parser.add_argument("image")
    parser.add_argument("--size", type=int, nargs=2, default=(300, 300), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--mean", type=float, nargs=3, default=(104, 117, 123), metavar=("B", "G", "R"))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the pixels after the mean is subtracted")
    parser.add_argument("--threshold", type=float, default=0.5)
    parser.add_argument("--output", help="write the image with its boxes here")
    args = parser.parse_args()

    image = Image.open(args.image).convert("RGB")
    bgr = np.asarray(image.resize(args.size, Image.Resampling.BILINEAR))[:, :, ::-1]

    net = dnn.readNetFromCaffe(args.prototxt, args.caffemodel)
    net.setInput(bgr.transpose(2, 0, 1)[None], scalefactor=args.scale, mean=args.mean)
    detections = net.forward()[0, 0]  # rows of image, class, score, and corners from 0 to 1

    for _, label, score, *corners in detections[detections[:, 2] > args.threshold]:
        box = [round(value * size) for value, size in zip(corners, image.size * 2)]
        print(f"class {label:.0f}, score {score:.2f}, box {box}")
        ImageDraw.Draw(image).rectangle(box, outline="lime", width=2)
    if args.output:
        image.save(args.output)


if __name__ == "__main__":
    main()
