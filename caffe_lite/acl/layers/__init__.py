"""The accelerated subclasses, each in a file of the same name as its plain layer's.

A subclass holds what is particular to its layer: a mask bit, and rules for bypassing.
"""

import importlib
import pkgutil

from caffe_lite.acl.operator import subclass_of

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
globals().update({subclass.__name__: subclass for subclass in subclass_of.values()})
