"""A model's card: how to feed it and how to read it, in a JSON file beside its weights."""

from caffe_lite.tools.cards.keys import Card
from caffe_lite.tools.cards.reading import card_beside, card_of, read_card
from caffe_lite.tools.cards.saving import save_card

__all__ = ["Card", "card_beside", "card_of", "read_card", "save_card"]
