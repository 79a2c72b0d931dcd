"""Damaged files either load or raise CaffeError. CAFFE_LITE_FUZZ_ROUNDS=500000 makes a long run."""

import os
import random
import re

import numpy as np
import pytest
from google.protobuf import text_format

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.proto import caffe_pb2

ROUNDS = int(os.environ.get("CAFFE_LITE_FUZZ_ROUNDS", "2000"))

TEXTS = [
    b"""name: "current" input: "x" input_shape { dim: [1, 2] } state { stage: "s" } # note
    layer { name: "a\\303\\251" type: "Convolution" bottom: "x" top: "a" loss_weight: 1.f include { phase: TEST }
      convolution_param { kernel_size: 0x3 bias_term: false relu: true pad_mode: SAME }
      blobs { shape { dim: 2 } data: 1e-5 data: -2 } blobs { shape { dim: 1 } double_data: 3 }
      blobs { shape { dim: 2 } raw_data_type: FLOAT16 raw_data: "abcd" } }
    layer { name: 'b' type: "Pooling" bottom: ["a", "x"] top: "b" pooling_param: < pool: AVE > }""",
    b"""input: "x" input_dim: 1 input_dim: 2 input_dim: 3 input_dim: 4
    layers { name: "a" type: DATA top: "a" data_param { scale: 2 } blobs_lr: 1 param: "w" exclude { min_level: 1 }
      blobs { num: 1 channels: 1 height: 1 width: 2 data: [1, 2] } }""",
    b"""input: "x" layers { layer { name: "p" type: "padding" pad: 1 } bottom: "x" top: "p" }
    layers { layer { name: "c" type: "conv" kernelsize: 3 stride: 2 scale: 2 new_height: -1 blobs_lr: 1
      blobs { num: 1 channels: 1 height: 1 width: 1 data: 1 } } bottom: "p" top: "c" }
    layers { layer { name: "i" type: "images" source: "s" new_width: 2 shuffle_images: true } top: "i" }""",
]
UNPACKED = b"\xa2\x06\x13\x3a\x11\x2d\0\0\0\0\x2d\0\0\0\0\x3a\x02\x08\x02\x50\x81\x00"
BINARIES = [text_format.Parse(text, caffe_pb2.NetParameter()).SerializeToString() for text in TEXTS] + [UNPACKED]
WORDS = re.findall(rb'"[^"]*"|\S+', b" ".join(TEXTS)) + [b"-1", b"4294967296", b"9" * 5000, b"nan", b"\\", b"\0"]
BYTES = [b"\0", b"\x7f", b"\x80", b"\xff" * 9 + b"\x01", b"\xff\xff\xff\xff\x07", b"\xff\xfe"]


def mutate_bytes(content, rng):
    start = rng.randrange(len(content) + 1)
    other = rng.randrange(len(content) + 1)
    insertion = rng.choice([b"", rng.randbytes(1), rng.randbytes(1), rng.choice(BYTES), content[other : other + 12]])
    return content[:start] + insertion + content[start + rng.choice([0, 1, len(insertion), len(insertion), 999]) :]


def mutate_words(content, rng):
    words = content.split(b" ")
    start = rng.randrange(len(words))
    words[start : start + rng.randrange(3)] = rng.choices(WORDS, k=rng.randrange(3))
    return b" ".join(words)


def load_definition(content):
    net = formats.insert_splits(formats.select_layers(formats.read_definition(content), caffe_pb2.TEST))
    for layer in net.layer:
        assert all(isinstance(text, str) for text in (layer.name, *layer.top, *formats.unsupported_fields(layer)))
        for blob in layer.blobs:
            assert formats.blob_from_proto(blob).values.dtype == np.float32


def load_weights(content):
    stored = [blob.values for layer in formats.read_weights(content) for blob in layer.blobs]
    assert 2 * sum(values.size for values in stored) <= len(content)


TARGETS = {
    "text by words": (load_definition, TEXTS, mutate_words),
    "text by bytes": (load_definition, TEXTS + [TEXTS[0].decode().encode("utf-16")], mutate_bytes),
    "binary definition": (load_definition, BINARIES, mutate_bytes),
    "weights": (load_weights, BINARIES, mutate_bytes),
    "binaryproto": (formats.read_binaryproto, [UNPACKED[5:]], mutate_bytes),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("load, samples, mutate", TARGETS.values(), ids=TARGETS)
def test_only_caffe_errors_come_out(load, samples, mutate):
    for sample in samples:
        load(sample)
    rng = random.Random(0)
    refused = 0
    for _ in range(ROUNDS):
        content = rng.choice(samples)
        for _ in range(rng.randint(1, 3)):
            content = mutate(content, rng)
        try:
            load(content)
        except CaffeError:
            refused += 1
    assert 0 < refused < ROUNDS
