"""Joins consecutive launches whose maps are too large for the cache, so that those maps never exist whole.

This is what keeps a depthwise convolution with its pointwise neighbours, and a pooling with the convolution before it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.recording import Launch
from caffe_lite.cpu.target import target
from caffe_lite.memory import LINE
from caffe_lite.ops import Tensor
from caffe_lite.ops.program import Step
from caffe_lite.ops.tensor import Buffer

_HEADER = 11  # words for each stage; kernels/chain.py names them
_MOST_WINDOWS = 1  # each makes neighbouring strips compute some rows twice
_STRIP = 32  # rows


def _ring_rows(reader: Launch) -> int:
    assert reader.by_rows is not None
    return 1 << (reader.by_rows.extent - 1).bit_length()


def _row_count(launch: Launch) -> int:
    y: Tensor = launch.arguments["y"]
    return y.shape[3] * y.pitch


def _can_follow(chain: Sequence[Step], step: Step, uses: Counter[Buffer], threads: int) -> bool:
    launches = [link.launch for link in (*chain, step)]
    if step.backend is not chain[-1].backend or not all(isinstance(one, Launch) and one.by_rows for one in launches):
        return False
    between, cache = launches[-2].arguments["y"], target().cache_floats
    if between != launches[-1].arguments["x"] or uses[between.buffer] != 2 or 2 * between.count < threads * cache:
        return False
    if launches[-1].by_rows.extent > 1 and "row_mask" not in launches[-1].arguments:
        return False
    rings = sum(_row_count(writer) * _ring_rows(reader) for writer, reader in zip(launches, launches[1:]))
    windows = sum(one.by_rows.extent > one.by_rows.stride for one in launches[1:])
    batch, _, height, _ = launches[-1].arguments["y"].shape
    fits = rings + sum(one.by_rows.weight_count for one in launches) <= cache * 3 // 4
    return fits and windows <= _MOST_WINDOWS and batch * height >= 8 * threads


def _join(launches: Sequence[Launch], threads: int) -> Launch:
    stages, rings = [], [_ring_rows(reader) for reader in launches[1:]]
    for index, launch in enumerate(launches):
        assert launch.by_rows is not None
        arguments = launch.arguments | launch.by_rows.arguments
        if index:
            arguments["x"] = 0
            if rings[index - 1] > 1:
                arguments["row_mask"] = rings[index - 1] - 1
        if index < len(rings):
            arguments["y"] = 0
        stages.append(launch._replace(arguments=arguments).words())

    words = _HEADER * len(stages) + sum(map(len, stages))
    table, start, free = [], _HEADER * len(stages), 2 * (words + len(stages))
    for launch, own, ring in zip(launches, stages, [*rings, 0]):
        assert launch.by_rows is not None
        names, (stride, pad, extent, *_), free = launch.kernel.parameters, launch.by_rows, -(-free // LINE) * LINE
        table += [launch.kernel.address, start, names.index("x"), names.index("y"), stride, pad, extent]
        table += [launch.arguments["y"].shape[2], 4 * free, ring - 1, 4 * _row_count(launch)]
        start, free = start + len(own), free + ring * _row_count(launch)

    batch, _, height, _ = launches[-1].arguments["y"].shape
    strips = min(-(-max(batch * height // (_STRIP * threads), 1) * threads // batch), height)
    arguments = {"stages": len(stages), "strips": strips, "words": words, "spare": 4 * free}
    arguments["table"] = table + [word for own in stages for word in own]
    cost = sum(launch.items * launch.cost for launch in launches) / (batch * strips)
    scratch = free + max(2 * launch.arguments["y"].shape[3] for launch in launches)  # a convolution's row of windows
    return Launch(load_kernel("chain"), batch * strips, cost, arguments, scratch)


def join_steps(steps: Sequence[Step], threads: int) -> list[Step]:
    uses = Counter(buffer for step in steps for buffer in step.buffers)
    chains: list[list[Step]] = []
    for step in steps:
        if chains and _can_follow(chains[-1], step, uses, threads):
            chains[-1].append(step)
        else:
            chains.append([step])
    return [_as_one(chain, threads) if len(chain) > 1 else chain[0] for chain in chains]


def _as_one(chain: Sequence[Step], threads: int) -> Step:
    gone = {step.launch.arguments["y"].buffer for step in chain[:-1]}
    return replace(
        chain[0],
        label=" + ".join(step.label for step in chain),
        buffers=[buffer for step in chain for buffer in step.buffers if buffer not in gone],
        launch=_join([step.launch for step in chain], threads),
        flops=sum(step.flops for step in chain),
        joined=tuple(step.layer for step in chain[1:]),
    )
