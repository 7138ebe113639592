"""Python runs this at start-up when `arksdk instrument` has put its folder on the path."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def _start() -> None:
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry) != here]
    # This file hides the environment's own.
    if (spec := importlib.machinery.PathFinder.find_spec("sitecustomize")) and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    if importlib.util.find_spec("arksdk") is None:
        print(f"arksdk is not installed for {sys.executable}, so it is not traced.", file=sys.stderr)
        return
    from arksdk import instrument

    instrument()


_start()
