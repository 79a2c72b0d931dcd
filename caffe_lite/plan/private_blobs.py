"""A caller's own blobs, on which a net's layers can run while other threads use the net."""

from collections.abc import Callable

from caffe_lite.blob import Blob, BlobVec
from caffe_lite.core.storage import Storage
from caffe_lite.layer import Layer
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.kept_tops import Contents


class PrivateBlobs(dict[int, Blob]):
    """Made on demand. They share their memory with each other as the net's do, and start with the net's shapes."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._storages: dict[Storage, Storage] = {}

    def __missing__(self, number: int) -> Blob:
        original = self._executor.blobs[number]
        blob = self[number] = Blob()
        blob.storage = self._storages.setdefault(original.storage, blob.storage)
        blob.sized = original.sized
        return blob

    def call_host_layer(self, position: int, call: Callable[[BlobVec, BlobVec], None]) -> None:
        """`call(bottom, top)`. A layer with state gets the tops that it knows, and needs the executor's lock."""
        executor = self._executor
        bottom, top = executor.wiring.links[position].among(self)
        if may_overlap(executor.wiring.layers[position]):
            return call(bottom, top)
        nets_bottom, nets_top = executor.wiring.blobs_of(position)
        in_place = {blob.storage for blob in nets_bottom}
        known = {blob: original for blob, original in zip(top, nets_top) if original.storage not in in_place}
        with executor.kept_tops.borrowed(list(known.values())):
            call(bottom, BlobVec(known.get(blob, blob) for blob in top))
            for blob, original in known.items():
                Contents.of(original).put_into(blob)


def may_overlap(layer: Layer) -> bool:
    """Whether several threads may run it at once."""
    if not layer.is_host:
        return True
    return layer.is_stateless and layer.is_built_in() and "Forward_cpu" not in vars(layer)
