"""A limit on how often costly work that can wait is done, by the engine's own clock."""

from math import inf

from muster.model.objects import Time


class RateLimit:
    """It allows `burst` at once after a quiet time, and then one in each `interval`."""

    def __init__(self, burst: int, interval: float) -> None:
        self._burst, self._interval = burst, interval
        self.next_at: Time = -inf
        """When it will next allow one."""

    def take(self, now: Time) -> bool:
        if now < self.next_at:
            return False
        self.next_at = max(self.next_at, now - (self._burst - 1) * self._interval) + self._interval
        return True
