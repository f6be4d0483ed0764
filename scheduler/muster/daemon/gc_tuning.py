"""Keeps Python's garbage collector from stalling the loop."""

import gc

_THRESHOLDS = 10_000, 1, 2
"""Events make many short-lived objects and few cycles, so Python's default of 700 would collect in vain.

A full collection walks what these let pile up, and what is not yet frozen: together, about 100,000 objects.
"""
_FREEZE_THRESHOLD = 40_000


def tune_garbage_collector() -> None:
    gc.freeze()  # What has been imported stays, so no collection need look at it.
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(_freeze_survivors)
    gc.enable()


def _freeze_survivors(phase: str, info: dict[str, int]) -> None:
    """A full collection would walk the whole ledger, so it is taken out of sight as it grows.

    Frozen objects are still freed by their reference counts. Only a cycle among them could leak, and
    freezing straight after a full collection, and seldom, leaves very few.
    """
    if phase == "stop" and info["generation"] == 2 and len(gc.get_objects(2)) > _FREEZE_THRESHOLD:
        gc.freeze()
