"""The bundled digit classifier, run under one set of flags."""

from typing import NamedTuple

from caffe_lite import demo
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.classification import Guess, classify
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.running import RunOptions
from caffe_lite.tools.timing import Timing, time_net

_TIMED_PASSES = 20


class Showing(NamedTuple):
    guesses: list[Guess]  # the best for each of demo.IMAGES
    timing: Timing

    @property
    def correct(self) -> int:
        return sum(guess.number == digit for digit, guess in enumerate(self.guesses))


def demonstrate(run: RunOptions) -> Showing:
    """Classify the bundled digits under these flags, and time the net."""
    with run.applied():
        net = run.load(demo.PROTOTXT, demo.CAFFEMODEL)
        preprocessing = Preprocessing(**card_of(net).parts())  # as given, so that no line on stderr announces it
        guesses = [classify(net, image, preprocessing, top=1)[0][0] for image in demo.IMAGES]
        return Showing(guesses, time_net(net, _TIMED_PASSES))
