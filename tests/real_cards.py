"""Cards for the models in ../shared, from the facts in each one's meta.json and from its publisher's anchors."""

import json
import shutil

YOLOFACE = [[[4, 6], [7, 10], [11, 15]], [[16, 24], [33, 25], [26, 41]], [[47, 60], [83, 97], [141, 149]]]
ULTRAFACE = [[10, 16, 24], [32, 48], [64, 96], [128, 192, 256]]
OUTPUTS = {
    "deep_landmark": {"kind": "points"},
    "landmark106": {"kind": "points"},
    "ultraface_rfb320": {"kind": "ssd", "strides": [8, 16, 32, 64], "anchors": ULTRAFACE, "clip": True, "overlap": 0.3},
    "yoloface_500k_v2": {"kind": "yolo", "strides": [8, 16, 32], "anchors": YOLOFACE},
}


def card_from(meta, name):
    recipe = meta["preprocess"]
    card = {"version": 1, "size": recipe["size_hw"], "interpolation": "area", "channels": recipe["channel_order"]}
    card |= {key: "picture" if isinstance(recipe[key], str) else recipe[key] for key in ("mean", "scale")}
    if crop := recipe.get("crop_xyxy"):
        card["crop"] = crop[0] if isinstance(crop[0], list) else crop
    card["transpose"] = recipe.get("transpose_hw", False)
    return card | ({"output": OUTPUTS[name]} if name in OUTPUTS else {})


def with_card(models, name, folder):
    """Copies a model into a folder, with its card. Gives its two files, and its picture."""
    meta = json.loads((models / name / "meta.json").read_text())
    files = [shutil.copyfile(models / name / file, folder / file) for file in ("deploy.prototxt", "weights.caffemodel")]
    (folder / "weights.card.json").write_text(json.dumps(card_from(meta, name)))
    return *files, meta["image"] and models / meta["image"]
