"""Gathers the evidence, weighs it, and makes a card of what it bears."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.answers.naming import GivenLabels, LabelFlags
from caffe_lite.tools.answers.training_statistics import input_statistics
from caffe_lite.tools.cards import Card, card_of
from caffe_lite.tools.cards.keys import Parts, Points
from caffe_lite.tools.evaluation.exam import Data
from caffe_lite.tools.evaluation.subjects import Subject, subject_of
from caffe_lite.tools.labels import read_labels
from caffe_lite.tools.preprocessing import PARTS, Preprocessing
from caffe_lite.tools.probing.findings import Finding, Findings, Probe
from caffe_lite.tools.probing.outputs import find_labels, find_output
from caffe_lite.tools.probing.pictures import Pictures, gather
from caffe_lite.tools.probing.recipes import Recipe
from caffe_lite.tools.probing.statements import statements
from caffe_lite.tools.probing.trial import try_recipes
from caffe_lite.tools.probing.weighing import Weighing, candidates
from caffe_lite.tools.running import input_name

_GEOMETRY = [part for part in PARTS if part not in Recipe._fields]


class Inquiry:
    def __init__(self, net: Net, preprocessing: Preprocessing, labels: GivenLabels, prototxt: PathLike | None) -> None:
        self.net, self.labels, self.card = net, labels, card_of(net)
        self.notes: list[str] = []
        self.shape = net.blobs[input_name(net)].shape
        carded = self.card.parts()
        preprocessing.with_parts(**carded | preprocessing.given).for_input(self.shape)  # raises if unfit
        self.given = _as_a_card_has_them(preprocessing)
        files = net.internals.wiring.training_inputs.origin, prototxt
        self.model_files = [os.fspath(file) for file in files if file and os.path.isfile(file)]
        self.stated = {part: Finding(value, "the card") for part, value in carded.items()}
        for part, finding in statements(net, self.model_files).items():
            self.stated.setdefault(part, finding)
        told = self.stated | {part: Finding(value, "as given") for part, value in self.given.items()}
        chosen = carded | self.given
        if "size" in chosen and "resize" not in chosen:
            told.pop("resize", None)  # a data layer's was for the net's own size
        self.geometry = {part: told[part] for part in _GEOMETRY if part in told}
        self.recipes = candidates(self.shape[1], self.given, self.stated)

    def carry_out(self, places: Sequence[Data]) -> Probe:
        can_be_scored = self._can_be_scored()
        labels = self._labels(self._subject(self.recipes[0]) if can_be_scored else None)
        sizing = self._preprocessing(self.recipes[0]).with_parts(mean=0, scale=1).for_input(self.shape)
        subject = self._subject(self.recipes[0]) if can_be_scored else None  # anew, with the labels that were found
        pictures = gather(places, subject, sizing)
        self.notes += filter(None, [pictures.note])
        findings = {"size": self._declared_size()} | self.geometry | self._recipe(pictures, can_be_scored)
        findings["output"] = find_output(self.net, pictures.planes, self._still_possible(findings))
        if labels and not isinstance(findings["output"].value, Points):
            findings["labels"] = labels
        return Probe(findings, self._card_of(findings), self.notes)

    def _declared_size(self) -> Finding:
        if max(self.shape[2:]) > 1:
            return Finding(self.shape[2:], "the prototxt")
        return Finding(None, "the prototxt leaves it to the caller; give --size")

    def _preprocessing(self, recipe: Recipe) -> Preprocessing:
        return Preprocessing(**{part: value for part, (value, _) in self.geometry.items()}, **recipe.parts())

    def _subject(self, recipe: Recipe) -> Subject:
        return subject_of(self.net, self._preprocessing(recipe), self.labels)

    def _can_be_scored(self) -> bool:
        """False for a net that gives no classes, or whose card has yet to say how."""
        try:
            subject_of(self.net, self._preprocessing(self.recipes[0]), labels={})
        except CaffeError:
            return False
        return True

    def _labels(self, subject: Subject | None) -> Finding | None:
        """Those that are found beside the model then serve to match the labelled pictures."""
        if isinstance(self.labels, LabelFlags) and self.labels.path:
            read_labels(self.labels.path, encoding=self.labels.encoding)  # a card must not name a faulty file
            return Finding(os.path.abspath(self.labels.path), "as given")
        if isinstance(self.labels, Mapping) and subject:
            return Finding(tuple(subject.task.names.get(n, "") for n in range(subject.task.classes)), "as given")
        if self.card.labels is not None:
            return Finding(self.card.labels, "the card")
        if subject is None:
            return None
        finding = find_labels(subject.task, self.model_files)
        self.labels = LabelFlags(finding.value, None)
        return finding

    def _recipe(self, pictures: Pictures, can_be_scored: bool) -> Findings:
        weighing = Weighing(self.recipes, self.given)
        if pictures.labelled:
            if trial := try_recipes(self.recipes, self._subject, pictures.labelled):
                weighing.by_trial(trial)
            else:
                self.notes.append(
                    "No recipe clearly beats a guess: the labelled pictures are too few, or not the net's kind."
                )
        weighing.by_statements(self.stated)
        if statistics := input_statistics(self.net):
            weighing.by_statistics(statistics, pictures.tones())
        return weighing.conclude(
            "labelled pictures may tell" if can_be_scored else "see the script that came with the model"
        )

    def _still_possible(self, findings: Findings) -> list[Recipe]:
        known = {part: value for part, (value, _) in findings.items() if value is not None}
        return list(dict.fromkeys(recipe.with_parts(known) for recipe in self.recipes))

    def _card_of(self, findings: Findings) -> Card:
        keys = {key: value for key, (value, _) in findings.items() if value is not None}
        if "size" not in self.geometry:
            keys.pop("size", None)
        if isinstance(keys.get("output"), str):
            del keys["output"]
        if isinstance(self.labels, LabelFlags) and self.labels.path:
            keys["encoding"] = self.labels.encoding
        return replace(self.card, **keys)


def _as_a_card_has_them(preprocessing: Preprocessing) -> Parts:
    parts = {part: tuple(value) if part in ("size", "crop") else value for part, value in preprocessing.given.items()}
    for part in {"mean", "scale"} & parts.keys():
        if part == "mean" and preprocessing.mean_file:
            parts[part] = os.path.abspath(preprocessing.mean_file)
        elif not isinstance(parts[part], str):
            values = np.ravel(parts[part]).tolist()
            if len(values) > 3:
                raise CaffeError(f"a card cannot hold an image as its {part}: save it, and give its path")
            parts[part] = values[0] if len(values) == 1 else tuple(values)
    return parts
