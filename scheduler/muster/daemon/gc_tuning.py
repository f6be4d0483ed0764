"""Keeps Python's garbage collector from stalling the loop."""

import gc

_THRESHOLDS = 10_000, 1, 2
"""Events make many short-lived objects and few cycles, so Python's default threshold of 700 collects too often.

With these thresholds, a full collection walks about 100,000 objects: the new ones, and those not yet frozen.
"""
_FREEZE_THRESHOLD = 40_000


def tune_garbage_collector() -> None:
    gc.freeze()  # Imported modules are never freed, so collections can skip them.
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(_freeze_survivors)
    gc.enable()


def _freeze_survivors(phase: str, info: dict[str, int]) -> None:
    """Freezes the survivors of a full collection once there are many, so that the next need not walk the ledger.

    Frozen objects are still freed by their reference counts, so only a cycle among them can leak. Few do, because
    objects are frozen seldom, and straight after a full collection.
    """
    if phase == "stop" and info["generation"] == 2 and len(gc.get_objects(2)) > _FREEZE_THRESHOLD:
        gc.freeze()
