"""A picture of which classes are taken for which."""

import math
from collections import Counter

import numpy as np
from PIL import Image, ImageDraw

from caffe_lite.tools.answers import pictures
from caffe_lite.tools.evaluation.exam import Evaluation

_MOST_CLASSES = 30
_CELL, _LETTERS, _GAP = 36, 13, 8  # pixels
_LONGEST_NAME = 24
_RIGHT, _WRONG = np.array([30, 110, 200]), np.array([215, 50, 40])


def draw_confusions(evaluation: Evaluation) -> np.ndarray:
    """RGB pixels of a table with a row for each true class and a column for each answer. Of many, the most confused."""
    numbers = _most_confused(evaluation)
    captions = [_caption(evaluation.labels.get(number, str(number))) for number in numbers]
    margin = max(caption.width for caption in captions) + 2 * _GAP
    start, side = margin + _CELL // 2 + _GAP, _CELL * len(numbers)
    picture = Image.new("RGB", (start + side + _GAP,) * 2, "white")
    for place, caption in enumerate(captions):
        along = start + place * _CELL + (_CELL - caption.height) // 2
        picture.paste(caption, (start - _GAP - caption.width, along))
        picture.paste(caption.rotate(90, expand=True), (along, start - _GAP - caption.width))
    truth, answer = _caption("Truth").rotate(90, expand=True), _caption("Answer")
    picture.paste(truth, (_GAP, start + (side - truth.height) // 2))
    picture.paste(answer, (start + (side - answer.width) // 2, _GAP))
    _draw_cells(ImageDraw.Draw(picture), evaluation, numbers, start)
    return np.asarray(picture)


def _most_confused(evaluation: Evaluation) -> list[int]:
    errors: Counter[int] = Counter()
    for truth, answer, total in evaluation.confusions:
        errors.update(dict.fromkeys((truth, answer), total * (truth != answer)))
    return sorted(number for number, _ in errors.most_common(_MOST_CLASSES))


def _draw_cells(pen: ImageDraw.ImageDraw, evaluation: Evaluation, numbers: list[int], start: int) -> None:
    """Each is as dark as its share of its row. It shows a count of pictures, or a percentage of pixels."""
    counts = {(truth, answer): total for truth, answer, total in evaluation.confusions}
    rows = {each.number: each.total for each in evaluation.classes}
    for row, truth in enumerate(numbers):
        for column, answer in enumerate(numbers):
            count = counts.get((truth, answer), 0)
            share = count and count / rows[truth]
            fill = 255 + ((_RIGHT if truth == answer else _WRONG) - 255) * math.sqrt(share)
            left, top = start + column * _CELL, start + row * _CELL
            pen.rectangle((left, top, left + _CELL, top + _CELL), tuple(map(int, fill)), outline="#ddd")
            if count:
                text = f"{share:.0%}" if evaluation.kind == "pixels" else str(count)
                font = pictures.font_for(text, _LETTERS if len(text) < 5 else _LETTERS * 4 // len(text))
                pen.text((left + _CELL / 2, top + _CELL / 2), text, "white" if share > 0.4 else "black", font, "mm")


def _caption(name: str) -> Image.Image:
    text = pictures.caption(name)[:_LONGEST_NAME]
    font = pictures.font_for(text, _LETTERS)
    caption = Image.new("RGB", (math.ceil(font.getlength(text)) + 1, _LETTERS * 3 // 2), "white")
    ImageDraw.Draw(caption).text((0, 0), text, "black", font)
    return caption
