"""Eight threads serve ResNet-50 at changing sizes, from one net and from a net each: python benchmarks/serving.py"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nets
import numpy as np
from worker import peak_megabytes

import caffe_lite as caffe

THREADS = 8
ROUNDS = 3
SIZES = [(160, 160), (192, 256), (224, 224), (256, 192), (288, 288), (320, 240)]

Files = tuple[Path, Path]


def image(size: tuple[int, int], thread: int) -> np.ndarray:
    return np.random.default_rng([*size, thread]).standard_normal((1, 3, *size), np.float32)


def by_forward(net: caffe.Net, data: np.ndarray) -> np.ndarray:
    net.blobs["data"].reshape(*data.shape)
    return net.forward(data=data)["scores"].copy()


def by_infer(net: caffe.Net, data: np.ndarray) -> np.ndarray:
    return net.infer(data=data)["scores"]


def serve(files: Files, is_shared: bool) -> tuple[np.ndarray, float, float]:
    """Every answer, the images a second, and the peak memory in MB."""
    loaded = [caffe.Net(*files, caffe.TEST) for _ in range(1 if is_shared else THREADS)]
    answer = by_infer if is_shared else by_forward

    def work(thread: int) -> list[np.ndarray]:
        sizes = [SIZES[(thread + turn) % len(SIZES)] for turn in range(len(SIZES))]
        return [answer(loaded[thread % len(loaded)], image(size, thread)) for size in sizes]

    with ThreadPoolExecutor(THREADS) as pool:
        answers = list(pool.map(work, range(THREADS)))  # these calls also record and pack
        began = time.perf_counter()
        for _ in range(ROUNDS):
            answers += pool.map(work, range(THREADS))
        rate = ROUNDS * THREADS * len(SIZES) / (time.perf_counter() - began)
    return np.array(answers), rate, peak_megabytes()


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "net.prototxt"), Path(folder, "net.caffemodel")
        in_new_process(nets.write, "ResNet-50", 1, *files)
        in_new_process(serve, files, True)  # so that neither of the two is charged for the compiler
        shared, copies = (in_new_process(serve, files, is_shared) for is_shared in (True, False))
    print("| Eight threads | Images a second | Peak memory, MB |\n|---|--:|--:|")
    for name, (_, rate, memory) in {"One net, `infer`": shared, "A net each, `forward`": copies}.items():
        print(f"| {name} | {rate:.1f} | {memory:.0f} |")
    difference = np.abs(shared[0] - copies[0]).max() / np.abs(copies[0]).max()
    print(f"The answers differ by at most {difference:.1e} of the largest value")
    assert difference < 1e-5


if __name__ == "__main__":
    main()
