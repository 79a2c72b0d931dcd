"""Chosen blobs for any number of images, written in shards: `extract` makes them and `Features` reads them."""

from caffe_lite.tools.extract.job import Extraction, Progress, extract
from caffe_lite.tools.extract.store import Features, Row, Shard, Skipped

__all__ = ["Extraction", "Features", "Progress", "Row", "Shard", "Skipped", "extract"]
