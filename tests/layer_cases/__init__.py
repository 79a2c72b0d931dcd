"""Cases with a formula in float64, one module for each subject.

Every case is run on both sides, exported, differentiated and fuzzed.
"""

import importlib
import pkgutil

CASES = {}
for found in pkgutil.iter_modules(__path__):
    CASES |= getattr(importlib.import_module(f"{__name__}.{found.name}"), "CASES", {})
