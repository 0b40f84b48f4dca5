"""The device's end of a pty, behind a name that survives unplugging as /dev/serial/by-id does."""

import math
import os
import time
import tty
from collections import deque
from contextlib import suppress
from pathlib import Path


class Port:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fd: int | None = None
        self._host_end = -1
        self._queue: deque[tuple[float, bytes]] = deque()
        self.plug()

    def plug(self) -> None:
        if self.fd is None:
            # Holding the host's end open too keeps this end readable between the host's connections.
            self.fd, self._host_end = os.openpty()
            tty.setraw(self._host_end)
            os.set_blocking(self.fd, False)
            self.path.unlink(missing_ok=True)
            self.path.symlink_to(os.ttyname(self._host_end))

    def unplug(self) -> None:
        if self.fd is not None:
            self.path.unlink(missing_ok=True)
            os.close(self.fd)
            os.close(self._host_end)
            self.fd = None
            self._queue.clear()

    def receive(self) -> bytes:
        try:
            return b"" if self.fd is None else os.read(self.fd, 4096)
        except BlockingIOError:
            return b""

    def send(self, data: bytes, delay_s: float = 0.0) -> None:
        """Queues bytes for `flush`. Whatever is sent later waits its turn, as on a wire."""
        if self.fd is not None:
            self._queue.append((time.monotonic() + delay_s, data))

    def flush(self) -> float:
        """Writes what is due; returns the seconds until more is."""
        data, now = b"", time.monotonic()
        while self._queue and self._queue[0][0] <= now:
            data += self._queue.popleft()[1]
        if data and self.fd is not None:
            with suppress(BlockingIOError):  # nobody is reading
                os.write(self.fd, data)
        return self._queue[0][0] - now if self._queue else math.inf
