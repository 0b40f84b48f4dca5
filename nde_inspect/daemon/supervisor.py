"""Whoever starts and stops the daemon: systemd, or a terminal."""

import signal
import time
from contextlib import suppress

from systemd_watchdog.systemd_watchdog import WatchDog

PINGS_A_PERIOD = 4


class Supervisor:
    def __init__(self) -> None:
        self._watchdog = WatchDog()
        self._stopping = False
        self._ping_at = 0.0
        self._status = ""

    @property
    def is_systemd(self) -> bool:
        return bool(self._watchdog.is_enabled)

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number is signal.SIGTERM or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: self.stop())

    def stop(self) -> None:
        self._stopping = True

    def stopping(self) -> bool:
        return self._stopping

    def ready(self) -> None:
        with suppress(OSError):
            self._watchdog.ready()

    def alive(self, status: str) -> None:
        """Feed the watchdog. The library's own pacing reads the wall clock, which can jump."""
        with suppress(OSError):
            if time.monotonic() >= self._ping_at:
                self._watchdog.notify()
                self._ping_at = time.monotonic() + self._watchdog.timeout / 1e6 / PINGS_A_PERIOD
            if status != self._status:
                self._watchdog.status(" ".join(status.split()))
                self._status = status
