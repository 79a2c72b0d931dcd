"""Make the pictures of first-model.md: python docs/generate_pictures.py FACES LANDMARKS LANES WAIFU2X

Each argument is a folder with a deploy.prototxt and a weights.caffemodel. It needs scikit-image, for the photographs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from skimage import data

from caffe_lite import demo

PICTURES = Path(__file__).with_name("pictures")


def files_in(folder: str) -> list[Path]:
    return [Path(folder, "deploy.prototxt"), Path(folder, "weights.caffemodel")]


def run(command: str, model: list[Path], image: Image.Image, flags: str) -> Image.Image:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.png"), Path(folder, "out.png")
        image.save(source)
        arguments = command, *model, source, *flags.split(), "-o", target
        subprocess.run([sys.executable, "-m", "caffe_lite", *arguments], check=True)
        return Image.open(target).copy()


def road() -> Image.Image:
    """A straight road of three lanes."""
    width, height, horizon = 512, 288, 90
    picture = Image.fromarray((110 + data.gravel()[:height] // 8).astype(np.uint8)).convert("RGB")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 0, width, horizon), fill=(150, 185, 225))
    far = width // 2, horizon
    for edge, verge in (0, -700), (width, width + 700):
        pen.polygon([far, (edge, horizon), (verge, height)], fill=(95, 115, 65))
    for near in -250, 90, 430, 770:
        pen.polygon([far, (near - 4, height), (near + 4, height)], fill=(235, 235, 225))
    return picture.filter(ImageFilter.GaussianBlur(1))


def side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    both = Image.new("RGB", (left.width + 4 + right.width, right.height), "white")
    both.paste(left)
    both.paste(right, (left.width + 4, 0))
    return both


def main(faces: list[Path], landmarks: list[Path], lanes: list[Path], waifu2x: list[Path]) -> None:
    PICTURES.mkdir(exist_ok=True)
    astronaut, cat = Image.fromarray(data.astronaut()[:320, 40:440]), Image.fromarray(data.chelsea()[70:190, 120:240])
    run("detect", faces, astronaut, "--mean 104,117,124").save(PICTURES / "detect.jpg", quality=85)
    dotted = run("landmarks", landmarks, astronaut, "--mean 127.5 --scale 1/127.5 --crop 130,65,240,180")
    dotted.crop((85, 20, 285, 220)).save(PICTURES / "landmarks.jpg", quality=92)
    run("segment", lanes, road(), "--mean 127.5 --scale 1/127.5 --size 256").save(PICTURES / "segment.jpg", quality=85)
    enlarged = run("enhance", waifu2x, cat, "--scale 1/255 --channels rgb")
    repeated = cat.resize(enlarged.size, Image.Resampling.NEAREST)
    side_by_side(repeated, enlarged).save(PICTURES / "enhance.jpg", quality=92)
    digit = Image.open(demo.IMAGES[5])
    digit.resize((112, 112), Image.Resampling.NEAREST).save(PICTURES / "classify.png")
    run("forward", [demo.PROTOTXT, demo.CAFFEMODEL], digit, "--blob conv1").save(PICTURES / "forward.png")


if __name__ == "__main__":
    main(*map(files_in, sys.argv[1:]))
