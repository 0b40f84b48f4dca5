"""Virtual detectors: two SCPI instruments and a Firmata board."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


class Bench(Protocol):
    def sample(self, after_s: float, takes_s: float) -> float:
        """The light `after_s` from now, 1 being full scale, in an exchange that lasts `takes_s`."""

    def answer(self, data: bytes) -> None: ...


@dataclass(frozen=True)
class Instrument:
    identity: str
    queries: tuple[str, ...]
    full_scale: float
    form: str
    over_range: str
    end: str
    byte_s: float
    measuring_s: float
    needs_remote: bool = False


def _thorlabs(model: str) -> Instrument:
    """About 100 readings a second."""
    queries = ("MEAS:POW?", "READ?")
    return Instrument(
        f"Thorlabs,{model},M00000000,1.0.0", queries, 5e-3, ".6E", "INFINITY", "\n", 10 / 115200, 0.008
    )


INSTRUMENTS = {
    "pm101": _thorlabs("PM101"),
    "pm103": _thorlabs("PM103"),
    # One mains cycle at 50 Hz, and the bytes at 9600 baud: about 20 readings a second.
    "34401a": Instrument(
        "HEWLETT-PACKARD,34401A,0,11-5-2",
        ("READ?",),
        10,
        "+.8E",
        "+9.90000000E+37",
        "\r\n",
        11 / 9600,
        0.02,
        True,
    ),
}


class VirtualInstrument:
    def __init__(self, bench: Bench, model: Instrument) -> None:
        self._bench, self._model = bench, model
        self._remote = not model.needs_remote
        self._text = ""

    def receive(self, data: bytes) -> None:
        *lines, self._text = (self._text + data.decode("ascii", "replace")).split("\n")
        model = self._model
        for line in (line.strip().upper() for line in lines):
            if line == "SYST:REM":
                self._remote = True
            elif line == "*IDN?":
                self._bench.answer((model.identity + model.end).encode())
            elif line in model.queries and self._remote:
                asking_s = (len(line) + 1) * model.byte_s
                answering_s = len(f"{0.0:{model.form}}{model.end}") * model.byte_s
                light = self._bench.sample(
                    asking_s + model.measuring_s / 2, asking_s + model.measuring_s + answering_s
                )
                reply = f"{light * model.full_scale:{model.form}}" if light <= 1 else model.over_range
                self._bench.answer((reply + model.end).encode())


class VirtualFirmata:
    """StandardFirmata with the photodiode on A0. It streams for as long as a channel is on."""

    BYTE_S = 10 / 57600

    def __init__(self, bench: Bench, clock: Callable[[], float]) -> None:
        self.interval_s = 0.019
        self.channels: set[int] = set()
        self._bench, self._clock = bench, clock
        self._message = bytearray()
        self._streamed = 0.0

    def receive(self, data: bytes) -> None:
        for byte in data:
            if byte & 0x80 and byte != 0xF7:
                self._message.clear()
            self._message.append(byte)
            match list(self._message):
                case [0xF9]:
                    self._bench.answer(b"\xf9\x02\x05")
                case [0xF0, 0x7A, low, high, 0xF7]:
                    self.interval_s = max(low | high << 7, 1) / 1000
                case [command, 0] if command & 0xF0 == 0xC0:
                    self.channels.discard(command & 15)
                case [command, _] if command & 0xF0 == 0xC0:
                    self.channels.add(command & 15)
                    self._send(command & 15, 9 * self.BYTE_S)

    def stream(self) -> None:
        if self._clock() - self._streamed >= self.interval_s:
            for channel in self.channels:
                self._send(channel, self.interval_s)

    def _send(self, channel: int, takes_s: float) -> None:
        self._streamed = self._clock()
        light = self._bench.sample(takes_s / 2, takes_s) if channel == 0 else 0
        count = min(max(round(light * 1023), 0), 1023)
        self._bench.answer(bytes([0xE0 | channel, count & 0x7F, count >> 7]))
