"""What `enhance` keeps of an image besides its pixels."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms
from support import layer, source

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def doubler(model):
    return model(source("x", (1, 3, 8, 8)), layer("Upsample", "x", "y", upsample_param={"scale": 2}))


def half_clear(mode):
    if mode == "P":
        image = Image.new("P", (8, 8), 1)
        image.putpalette([0, 0, 0, 90, 90, 90])
        image.paste(0, (0, 0, 4, 8))
        image.info["transparency"] = 0
        return image
    image = Image.new("RGBA", (8, 8), (90, 90, 90, 255))
    image.paste((0, 0, 0, 0), (0, 0, 4, 8))
    return image.convert(mode)


@pytest.mark.parametrize("mode, name", [("RGBA", "a.png"), ("LA", "a.png"), ("P", "a.gif"), ("RGBA", "a.tif")])
def test_transparency_is_enlarged_with_the_picture(cli, doubler, mode, name):
    half_clear(mode).save(name)
    cli("enhance", *doubler, name, "-o", "out.png")
    row = np.array(Image.open("out.png"))[5]
    assert row[:7, 3].max() == 0 and row[9:].tolist() == [[90, 90, 90, 255]] * 7


def test_a_format_without_alpha_takes_only_an_opaque_image(cli, doubler):
    half_clear("RGBA").save("a.png")
    assert "a.png has transparency" in cli.error("enhance", *doubler, "a.png", "-o", "out.jpg")
    assert not Path("out.jpg").exists()
    Image.new("RGBA", (8, 8), "red").save("a.png")
    cli("enhance", *doubler, "a.png", "-o", "out.jpg")


@pytest.mark.parametrize("target", ["out.png", "out.jpg", "out.tif", "out.webp"])
def test_the_colour_profile_is_kept(cli, doubler, target):
    Image.new("RGB", (8, 8), "red").save("a.jpg", icc_profile=SRGB)
    cli("enhance", *doubler, "a.jpg", "-o", target)
    assert Image.open(target).info["icc_profile"] == SRGB


def test_a_format_without_profiles_gets_the_colours_that_it_stands_for(cli, doubler):
    swapped = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    Image.new("RGB", (8, 8), "red").save("a.png", icc_profile=swapped)
    cli("enhance", *doubler, "a.png", "-o", "out.bmp")
    np.testing.assert_allclose(Image.open("out.bmp").getpixel((0, 0)), (0, 0, 255), atol=2)


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.webp"])
def test_no_page_is_dropped(cli, doubler, name):
    first, *more = (Image.new("RGB", (8, 8), colour) for colour in ("red", "green", "blue"))
    first.save(name, save_all=True, append_images=more)
    first.save("photo.jpg", "MPO", save_all=True, append_images=more)  # a phone's, with its previews
    result = cli("enhance", *doubler, name, "photo.jpg", "-o", "out", status=1)
    assert f"{name}: it has 3 pages" in result.stderr
    assert [path.name for path in Path("out").iterdir()] == ["photo.png"]
