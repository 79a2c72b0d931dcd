"""Finds how a model wants its pictures, from whatever evidence there is."""

from caffe_lite.tools.probing.findings import Finding, Probe
from caffe_lite.tools.probing.job import probe

__all__ = ["Finding", "Probe", "probe"]
