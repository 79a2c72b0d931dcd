"""Sizes past which a model is refused before anything is allocated. All lie far above any real model's."""

MAX_TEXT_BYTES = 64 << 20
MAX_LAYERS = 100_000
MAX_TIME_STEPS = 20_000  # of a recurrent layer in one pass, each of which is recorded
MAX_AXES = 32  # as in Caffe
MAX_BLOB_COUNT = 2**31 - 1  # as in Caffe
