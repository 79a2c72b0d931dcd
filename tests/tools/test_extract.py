import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import assert_close, layer, make_net, needs_posix, source

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.cli import main
from caffe_lite.tools.extract import Features, Progress, extract
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.listing import ImageList

SCALE = Preprocessing(scale=1 / 255)
JOB = {"blobs": ["prob", "conv1"], "preprocessing": SCALE, "shard_size": 4, "batch_size": 2}
COUNT, BROKEN = 23, (0, 8, 9, 10, 11, 22)  # the first, the last, and a whole shard
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


def digits():
    return caffe.Net(demo.PROTOTXT, caffe.TEST, weights=demo.CAFFEMODEL)


def rows(folder):
    return [(row.position, row.path, {k: v.tolist() for k, v in row.blobs.items()}) for row in Features(folder)]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for index in range(COUNT):
        path = folder / f"={index:02}+1.png"
        Image.fromarray(rng.integers(0, 256, (28, 28), np.uint8)).save(path)
        if index in BROKEN:
            path.write_bytes(path.read_bytes()[: index * 10])
    return folder


@pytest.fixture(scope="module")
def plain(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    extract(digits(), images, folder, **JOB)
    return folder


def test_rows_are_what_the_net_gives_for_each_image_alone(images, plain):
    net, paths, features = digits(), sorted(images.iterdir()), Features(plain)
    assert [row.position for row in features] == [index for index in range(COUNT) if index not in BROKEN]
    assert [(image.position, image.path) for image in features.skipped()] == [(i, str(paths[i])) for i in BROKEN]
    for row in features:
        assert row.path == str(paths[row.position])
        want = net.forward(["conv1"], data=np.asarray(Image.open(row.path))[None, None] / 255)
        for name in "prob", "conv1":
            assert_close(row.blobs[name], want[name][0])


def test_numpy_and_json_are_enough_to_read_the_format(plain):
    manifest = json.loads((plain / "manifest.json").read_text())
    assert [manifest[key] for key in ("format", "version", "blobs")] == ["caffe_lite.extract", 1, ["prob", "conv1"]]
    with np.load(plain / "shard-000000.npz", allow_pickle=False) as shard:
        assert shard["positions"].tolist() == [1, 2, 3] and shard["skipped_positions"].tolist() == [0]
        assert shard["blob_0"].shape == (3, 10) and shard["blob_0"].dtype == np.float32


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.lists(st.integers(0, COUNT - 1), min_size=1, max_size=12), st.integers(1, 5), st.integers(1, 5))
def test_any_sizes_keep_the_order_and_the_repeats(images, tmp_path_factory, chosen, shard_size, batch_size):
    paths, folder = [images / f"={index:02}+1.png" for index in chosen], tmp_path_factory.mktemp("out")
    net = make_net(source("data", (7, 1, 28, 28)))
    result = extract(net, iter(paths), folder, shard_size=shard_size, batch_size=batch_size)
    good = [np.asarray(Image.open(path))[None].tolist() for index, path in zip(chosen, paths) if index not in BROKEN]
    assert [blobs["data"] for _, _, blobs in rows(folder)] == good
    assert (result.rows, result.skipped) == (len(good), len(chosen) - len(good))
    assert net.blobs["data"].shape == (7, 1, 28, 28)


KILLED_WHILE_WRITING = """
import os, signal, sys
from caffe_lite.cli import main

def fsync(descriptor, calls=[]):
    calls.append(descriptor)
    if len(calls) == 5:  # the manifest and three shards are in place
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = fsync
main(sys.argv[1:])
"""


def command_line(images, folder):
    flags = ["--blob", "prob", "--blob", "conv1", "--scale", "1/255", "--shard-size", "4", "--batch-size", "2"]
    return [*map(str, ["extract", demo.PROTOTXT, demo.CAFFEMODEL, images, "-o", folder]), *flags]


@needs_posix
def test_a_killed_run_resumes_with_nothing_lost_or_doubled(images, plain, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, *command_line(images, tmp_path)])
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(caffe.CaffeError, match="lacks 3 of its 6 shards"):
        Features(tmp_path)
    assert [row.position for row in Features(tmp_path, partial=True)] == list(range(1, 8))

    resumed = CliRunner().invoke(main, [*command_line(images, tmp_path), "--json"], catch_exceptions=False)
    report = json.loads(resumed.stdout[resumed.stdout.index("{") :])
    assert [report[key] for key in ("images", "rows", "skipped", "shards", "resumed")] == [23, 17, 6, 6, 12]
    assert [image["position"] for image in report["unreadable"]] == list(BROKEN)
    assert "Skipped" in resumed.output and "=22+1.png" in resumed.output
    assert rows(tmp_path) == rows(plain)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(plain))


@pytest.mark.parametrize("as_list", [False, True])
def test_a_rerun_tries_skipped_images_again_and_doubles_nothing(images, plain, tmp_path, as_list):
    paths = sorted(shutil.copytree(images, tmp_path / "disk").iterdir())
    (tmp_path / "list").write_text("\n".join(f"disk/{path.name} 1" for path in paths))
    given, away = tmp_path / "list" if as_list else paths, paths[2:3] + paths[12:16]
    for path in away:
        path.rename(path.with_suffix(".away"))
    for _ in range(2):
        assert extract(digits(), given, tmp_path / "out", **JOB).skipped == len(BROKEN) + 5
    for path in away:
        path.with_suffix(".away").rename(path)
    for resumed in COUNT - 5, COUNT:
        result = extract(digits(), given, tmp_path / "out", **JOB)
        assert (result.rows, result.skipped, result.shards, result.resumed) == (17, len(BROKEN), 6, resumed)
        for found, expected in zip(Features(tmp_path / "out"), Features(plain), strict=True):
            assert (found.position, found.path) == (expected.position, str(paths[expected.position]))
            assert_close(found.blobs["conv1"], expected.blobs["conv1"])


@pytest.mark.filterwarnings("ignore:.*is not Unicode")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_list_is_read_however_it_was_saved(tmp_path, encoding, ending):
    paths = [shutil.copy(demo.IMAGES[0], str(tmp_path / name)) for name in ("a.png", "café.png")]
    (tmp_path / "list").write_bytes(f"a.png 0{ending}café.png 1{ending}".encode(encoding))
    extract(digits(), tmp_path / "list", tmp_path / "out")
    assert [row.path for row in Features(tmp_path / "out")] == paths


def test_a_truncated_shard_is_named_by_the_reader_and_made_again(images, plain, tmp_path):
    shutil.copytree(plain, tmp_path, dirs_exist_ok=True)
    os.truncate(tmp_path / "shard-000001.npz", 500)
    with pytest.raises(caffe.CaffeError, match="shard-000001"):
        rows(tmp_path)
    assert extract(digits(), images, tmp_path, **JOB).resumed == COUNT - 4
    assert rows(tmp_path) == rows(plain)


@pytest.mark.parametrize("change", ["model", "image list", "blobs", "preprocessing", "shard size"])
def test_another_job_cannot_resume(images, plain, change):
    net, paths, job = digits(), sorted(images.iterdir()), dict(JOB)
    if change == "model":
        net.params["conv1"][0].data.flat[0] += 1e-3
    if change == "image list":
        paths.reverse()
    others = {"blobs": ["prob"], "preprocessing": Preprocessing(mean=1), "shard_size": 5}
    job.update({key: value for key, value in others.items() if key == change.replace(" ", "_")})
    with pytest.raises(caffe.CaffeError, match=f"differs in its {change}:"):
        extract(net, paths, plain, **job)


def test_a_job_with_other_preprocessing_is_told_what_the_folder_had(images, tmp_path):
    extract(digits(), images, tmp_path, preprocessing=Preprocessing(mean=7))
    with pytest.raises(caffe.CaffeError, match=r'resume with what it had, {"mean": \[7.0\], "scale": \[0.0039'):
        extract(digits(), images, tmp_path)


def test_mistakes_are_named_before_anything_is_written(images, tmp_path):
    (tmp_path / "notes.txt").write_text("\n")
    out, two_inputs = tmp_path / "out", make_net(source("a", (1, 1, 2, 2)), source("b", (1, 3)))
    for message, arguments in {
        "did not write": (digits(), images, tmp_path),
        "cannot make the folder": (digits(), images, tmp_path / "notes.txt"),
        "found no images in": (digits(), tmp_path / "notes.txt", out),
        "No such file": (digits(), tmp_path / "absent", out),
        "one image path a line": (digits(), demo.CAFFEMODEL, out),
        'did you mean "prob"': (digits(), images, out, ["porb"]),
        "one input": (two_inputs, images, out),
    }.items():
        with pytest.raises(caffe.CaffeError, match=message):
            extract(*arguments)
    assert os.listdir(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize("manifest", ["", "[]", '{"format": "caffe_lite.extract", "version": 2}'])
def test_the_reader_refuses_other_manifests(tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(caffe.CaffeError, match="manifest.json"):
        Features(tmp_path)


def test_folders_are_walked_in_order_and_lists_are_read_as_caffe_writes_them(tmp_path):
    for name in "b/2.JPG", "b/1 2.png", "a.png", "b/notes.txt", ".hidden/3.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "list.txt").write_bytes(f"\ufeffb/1 2.png 7\r\n\n{tmp_path}/a.png\ngone.png\t-1".encode())
    for images, names in (tmp_path, "a.png,b/1 2.png,b/2.JPG"), (tmp_path / "list.txt", "b/1 2.png,a.png,gone.png"):
        listing = ImageList(images)
        assert list(listing) == [str(tmp_path / name) for name in names.split(",")]
        listing.close()


@needs_posix
def test_odd_files_are_skipped_and_odd_names_kept(tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9\n.png")
    shutil.copy(demo.IMAGES[3], odd)
    os.mkfifo(tmp_path / "pipe.png")
    extract(digits(), [tmp_path / "pipe.png", odd, tmp_path / "gone.png"], tmp_path / "out", preprocessing=SCALE)
    features = Features(tmp_path / "out")
    assert [(row.path, row.blobs["prob"].argmax()) for row in features] == [(str(odd), 3)]
    assert [image.reason for image in features.skipped()] == ["not a regular file", "no such image file"]


@pytest.mark.parametrize("sizes", [[1, -1], [1, 784]])
def test_a_literal_batch_runs_one_image_at_a_time(tmp_path, sizes):
    flat = layer("Reshape", "data", "=1+1", reshape_param={"shape": {"dim": sizes}})
    extract(make_net(source("data", (1, 1, 28, 28)), flat), demo.IMAGES, tmp_path)
    (shard,) = Features(tmp_path).shards()
    assert_close(shard.blobs["=1+1"], [np.reshape(Image.open(path), (1, 784)) for path in demo.IMAGES])


def test_rows_may_differ_in_shape(tmp_path):
    pixels = layer("Reshape", "data", "pixels", reshape_param={"shape": {"dim": [-1, 1]}})
    net = make_net(source("data", (1, 1, 28, 28)), pixels, layer("Filter", "pixels pixels", "lit"))
    extract(net, demo.IMAGES, tmp_path)
    for row, path in zip(Features(tmp_path), demo.IMAGES, strict=True):
        image = np.asarray(Image.open(path))
        assert_close(row.blobs["lit"], image[image > 0][:, None])


def test_decoding_stays_a_bounded_way_ahead(tmp_path):
    decoded, leads = [], []

    class Counting(Preprocessing):
        def __call__(self, path):
            decoded.append(path)
            return super().__call__(path)

    class Watch(Progress):
        done = 0

        def advance(self, images):
            self.done += images
            leads.append(len(decoded) - self.done)

    job = {"preprocessing": Counting(), "batch_size": 2, "shard_size": 4, "decoders": 1, "progress": Watch()}
    extract(digits(), demo.IMAGES * 10, tmp_path, **job)
    assert len(decoded) == 100 and max(leads) <= 4


def import_dask():
    if os.name == "nt" and hasattr(ctypes.CDLL("ntdll"), "wine_get_version"):
        pytest.skip("Dask waits for ever for Wine's clocks to agree")
    return pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    distributed = import_dask()
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_gives_the_rows_of_a_plain_run_and_each_worker_loads_once(client, images, plain, tmp_path):
    def count_loads(dask_worker):
        from caffe_lite.tools.nets.blueprint import Blueprint

        build, dask_worker.loads = Blueprint.build, []
        Blueprint.build = lambda *args, **kwargs: dask_worker.loads.append(1) or build(*args, **kwargs)

    client.run(count_loads)
    arguments = [*command_line(images, tmp_path), "--scheduler", client.scheduler.address]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    assert rows(tmp_path) == rows(plain)
    assert list(Features(tmp_path).skipped()) == list(Features(plain).skipped())
    assert max(client.run(lambda dask_worker: len(dask_worker.loads)).values()) == 1
    assert not any(
        "caffe" in name
        for names in client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        for name in names
    )


def test_an_adaptive_cluster_is_woken(images, plain, tmp_path):
    distributed = import_dask()
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10**6)  # closing hangs if it is shrinking
        extract(digits(), images, tmp_path, scheduler=client, **JOB)
    assert rows(tmp_path) == rows(plain)


def test_a_dask_worker_that_cannot_see_the_images_stops_the_job(client, images, tmp_path):
    class Elsewhere(Preprocessing):
        def __call__(self, path):
            return super().__call__(path + ".absent.png")

    with pytest.raises(caffe.CaffeError, match="cannot see"):
        extract(digits(), images, tmp_path, preprocessing=Elsewhere(), scheduler=client)
    assert os.listdir(tmp_path) == ["manifest.json"]


def test_a_dask_worker_that_dies_costs_no_rows(client, images, plain, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()

    class Fatal(Preprocessing):
        def __call__(self, path):
            if path.endswith("=13+1.png") and fuse.exists():
                fuse.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(path)

    extract(digits(), images, tmp_path / "out", **{**JOB, "preprocessing": Fatal(scale=1 / 255)}, scheduler=client)
    assert not fuse.exists()
    assert rows(tmp_path / "out") == rows(plain)


def test_losing_the_scheduler_is_an_error_and_the_job_resumes_without_it(images, plain, tmp_path):
    distributed = import_dask()

    class Closing(Progress):
        def advance(self, images):
            cluster.close()

    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", **LOOPBACK
        ) as cluster,
        pytest.raises(caffe.CaffeError, match="lost the Dask cluster"),
    ):
        extract(digits(), images, tmp_path, **JOB, scheduler=cluster.scheduler_address, progress=Closing())
    assert 0 < extract(digits(), images, tmp_path, **JOB).resumed < COUNT
    assert rows(tmp_path) == rows(plain)
