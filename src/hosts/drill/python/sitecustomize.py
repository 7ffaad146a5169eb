"""Spares a Python program the waits that the drill's faults cause. The drill puts this folder first on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def run_hidden_sitecustomize() -> None:
    """Python loads only the first module of this name."""
    here = os.path.dirname(os.path.abspath(__file__))
    spec = PathFinder.find_spec(__name__, [path for path in sys.path if os.path.abspath(path) != here])
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


# The hook needs Python 3.8.
try:
    if sys.hexversion >= 0x03080000:
        from retry_audit_drill import install

        install()
finally:
    run_hidden_sitecustomize()
