"""Narrows the recipes down by each kind of evidence in turn, the strongest first."""

from collections.abc import Sequence

from caffe_lite.tools.answers.training_statistics import InputStatistics
from caffe_lite.tools.cards.keys import Parts
from caffe_lite.tools.probing.findings import Finding, Findings
from caffe_lite.tools.probing.recipes import Recipe, Tones, allowed_by, tones_in_training, usual_recipes
from caffe_lite.tools.probing.trial import Trial

_TELLING_TINT = 12  # levels by which the first channel's mean and the last one's must differ for a hint
_NONE = Finding(None, "")


def candidates(channels: int, given: Parts, stated: Findings) -> list[Recipe]:
    """The usual recipes, as they are and with what is stated. What was given stands in all."""
    usual = usual_recipes(channels)
    said = {part: value for part, (value, _) in stated.items() if value is not None}
    values: Parts = {part: said[part] for part in ("mean", "scale") if part in said}
    recipes = [*usual, *(recipe.with_parts(values) for recipe in usual)]
    return list(dict.fromkeys(recipe.with_parts(given) for recipe in recipes))


class Weighing:
    """A part is found once the recipes that are left agree on it."""

    def __init__(self, recipes: Sequence[Recipe], given: Parts) -> None:
        self._left = list(recipes)
        self._given = given
        self._default = recipes[0]
        self._trial: Trial | None = None
        self._doubts: dict[str, str] = {}
        self.found: Findings = {part: Finding(given[part], "as given") for part in Recipe._fields if part in given}
        self._settle("the net takes one channel")

    def by_trial(self, trial: Trial) -> None:
        self._trial, self._left = trial, list(trial.merits)
        self._settle(f"{self._result()}; every other is clearly worse")

    def by_statements(self, stated: Findings) -> None:
        for part, (value, evidence) in stated.items():
            agreeing = [recipe for recipe in self._left if part in Recipe._fields and getattr(recipe, part) == value]
            if agreeing:
                self._left = agreeing
                self.found.setdefault(part, Finding(value, evidence))
            elif value is None:
                self._doubts[part] = evidence
            elif part in Recipe._fields and part not in self._given:
                self._doubts[part] = f"the pictures speak against what {evidence} has"
        if self._trial:
            self._settle(f"{self._result()}; no other goes as well with what the files say")

    def by_statistics(self, statistics: InputStatistics, users: Tones | None) -> None:
        evidence = f"the BatchNorm {statistics.describe()}"
        allowed = allowed_by(statistics, self._left, users, are_its_kind=self._trial is not None)
        if allowed:
            self._left = allowed
            tones = tones_in_training(allowed[0], statistics)
            assert tones is not None
            self._settle(
                f"{evidence}: pixels of {tones.mean:.0f} and {tones.deviation:.0f} by this recipe", ("mean", "scale")
            )
            self._hint_at_the_order(statistics)
        for part in {"mean", "scale"} - self.found.keys():
            self._doubts.setdefault(
                part, f"{evidence}, which fits {'several' if allowed else 'none'} of the usual recipes"
            )

    def _hint_at_the_order(self, statistics: InputStatistics) -> None:
        """No more than a hint: in pictures of roads or the sea, blue is the stronger."""
        mean, scale = self.found.get("mean", _NONE).value, self.found.get("scale", _NONE).value
        if isinstance(mean, int | float) and isinstance(scale, int | float):
            tint = (statistics.channel_means[0] - statistics.channel_means[-1]) / scale
            if abs(tint) > _TELLING_TINT:
                order = "rgb" if tint > 0 else "bgr"
                self._doubts.setdefault(
                    "channels", f"{order} if it was trained on pictures more red than blue, as most are"
                )

    def conclude(self, advice: str) -> Findings:
        """Where the pictures rule out the default and several recipes remain, the best of them is of more use."""
        while self._trial and (part := next(filter(self._needs_a_choice, Recipe._fields), None)):
            others = len({getattr(recipe, part) for recipe in self._left}) - 1
            self._left = [recipe for recipe in self._left if getattr(recipe, part) == getattr(self._left[0], part)]
            rivals = f"{others} other(s) do about as well" if others else "it goes with the other keys"
            self._settle(f"{self._result()}; {rivals}", [part])
        return {part: self._finding(part, advice) for part in Recipe._fields}

    def _needs_a_choice(self, part: str) -> bool:
        return part not in self.found and all(getattr(r, part) != getattr(self._default, part) for r in self._left)

    def _finding(self, part: str, advice: str) -> Finding:
        doubt = self._doubts.get(part)
        if part not in self.found:
            undecided = f"{self._trial.pictures} labelled pictures do not tell" if self._trial else advice
            return Finding(None, f"{doubt}; {undecided}" if doubt else undecided)
        value, evidence = self.found[part]
        if part == "mean":
            order = self.found.get("channels", _NONE).value or "bgr"
            value = self._left[0]._replace(mean=value, channels=order).parts()["mean"]
        return Finding(value, f"{evidence}; {doubt}" if doubt else evidence)

    def _result(self) -> str:
        assert self._trial is not None
        return f"it scores {self._trial.merits[self._left[0]]:.0%} on {self._trial.pictures} labelled pictures"

    def _settle(self, evidence: str, parts: Sequence[str] = Recipe._fields) -> None:
        for part in parts:
            values = {getattr(recipe, part) for recipe in self._left}
            if len(values) == 1:
                self.found.setdefault(part, Finding(values.pop(), evidence))
