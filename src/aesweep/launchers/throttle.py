"""Giving cores back when other programs want them.

PyTorch's threads spin while they wait for each other. If one of them has to share its core, training on
several is many times slower than on one.
"""

import time
from collections.abc import Callable

WINDOW_SECONDS = 0.5
LEAST_SHARE = 0.7
"""The calling thread never sleeps while it trains, so with less of the time than this it was pushed aside."""
FIRST_WAIT, LONGEST_WAIT = 2.0, 60.0


class ThreadThrottle:
    """Halves the threads while the machine is crowded, and tries more again after ever longer waits."""

    def __init__(
        self, clock: Callable[[], float] = time.monotonic, own_clock: Callable[[], float] = time.thread_time
    ) -> None:
        self._clock, self._own_clock = clock, own_clock
        self._used, self._limit, self._until, self._wait = 1, 1, -LONGEST_WAIT, FIRST_WAIT
        self.restart()

    def restart(self) -> None:
        """Call after a pause, which is no sign of a crowd."""
        self._since, self._own_since = self._clock(), self._own_clock()

    def threads(self, offered: int) -> int:
        now = self._clock()
        if now - self._since >= WINDOW_SECONDS:
            share = (self._own_clock() - self._own_since) / (now - self._since)
            if self._used > 1 and share < LEAST_SHARE:
                self._limit, self._until = self._used // 2, now + self._wait
                self._wait = min(2 * self._wait, LONGEST_WAIT)
            elif self._used == offered > 1:
                self._wait = FIRST_WAIT
            self.restart()
        used = min(offered, self._limit) if now < self._until else offered
        if used != self._used:
            self._used = used
            self.restart()
        return used
