"""Runs several kernels a row at a time, so that the maps between them are only a few rows in the thread's scratch.

An item is a strip of the last kernel's rows. `cpu/chain.py` writes the table: a header for each stage, in the order
below, and then the stages' own arguments.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats, Table, address, as_words, call, larger, smaller
from caffe_lite.cpu.kernels.support.signature import Body

_KERNEL, _ARGUMENTS, _X, _Y, _STRIDE, _PAD, _EXTENT, _HEIGHT, _RING, _RING_MASK, _ROW_BYTES, _HEADER = range(12)


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, stages: int, strips: int, words: int, spare: int, table: Table
    ) -> None:  # fmt: skip
        own = as_words(scratch)  # this thread's copy of the table, whose pointers it can move
        for word in range(words):
            own[word] = table[word]
        next_rows = words  # after the table comes the row that each stage makes next
        base = address(scratch)
        final = stages - 1
        height = own[final * _HEADER + _HEIGHT]
        for item in range(first, last):
            image, strip = item // strips, item % strips
            stop = (strip + 1) * height // strips
            row = strip * height // strips
            for back in range(stages):  # each stage starts at the first row that the next one reads
                header = (final - back) * _HEADER
                own[next_rows + final - back] = row
                row = larger(row * own[header + _STRIDE] - own[header + _PAD], 0)

            stage = final
            while own[next_rows + final] < stop:
                header = stage * _HEADER
                before = header - _HEADER
                arguments = own[header + _ARGUMENTS]
                row = own[next_rows + stage]
                top = row * own[header + _STRIDE] - own[header + _PAD]
                if stage:
                    if own[next_rows + stage - 1] < smaller(top + own[header + _EXTENT], own[before + _HEIGHT]):
                        stage -= 1
                        continue
                    # A window wraps round its ring by itself. A single row is put where the kernel will look for it.
                    line = image * own[before + _HEIGHT] + top
                    shift = 0 if own[before + _RING_MASK] else -line
                    own[arguments + own[header + _X]] = base + own[before + _RING] + shift * own[before + _ROW_BYTES]
                line = image * own[header + _HEIGHT] + row
                if stage < final:
                    shift = (line & own[header + _RING_MASK]) - line
                    own[arguments + own[header + _Y]] = base + own[header + _RING] + shift * own[header + _ROW_BYTES]
                call(own[header + _KERNEL], base + 8 * arguments, line, line + 1, base + spare)
                own[next_rows + stage] += 1
                stage = min(stage + 1, final)

    return run
