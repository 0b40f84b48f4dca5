import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import serial

from firmware_bridge.scanner import Scanner
from firmware_bridge.settings import Window
from firmware_bridge.virtual.detectors import INSTRUMENTS
from firmware_bridge.virtual.optics import transmission
from firmware_bridge.virtual.rig import ORIGIN_MM, VirtualRig
from firmware_bridge.virtual.scene import Scene


class ScriptedPort:
    """Stands in for pyserial: each write must be the script's next, and makes its reply readable."""

    def __init__(self):
        self.script, self.incoming = [], b""

    def write(self, data):
        assert self.script, f"{data} was sent after the script's end"
        expected, reply = self.script.pop(0)
        assert data == expected
        self.incoming += reply

    @property
    def in_waiting(self):
        return len(self.incoming)

    def read(self, count):
        if not self.incoming:
            time.sleep(0.005)
        data, self.incoming = self.incoming[:count], self.incoming[count:]
        return data

    def close(self):
        pass


@pytest.fixture
def wire(monkeypatch):
    """Append (sent, received) pairs to `wire.script`. The test fails if any are left over."""
    port = ScriptedPort()

    def opened(*arguments, **_):
        port.opened_with = arguments
        return port

    monkeypatch.setattr(serial, "Serial", opened)
    yield port
    assert port.script == []


class Bench:
    """A noise-free rig, and a scanner whose small window holds part of a PZT and the front."""

    CORNER_MM = (16.0, 17.0)

    def __init__(self, stack, folder, mode="step", size_mm=(14, 2), **options):
        scene = Scene(noise=0, weave=0.1)
        self.rig = stack.enter_context(VirtualRig(folder, scene=scene, **{"real_time": False} | options))
        self.rig.frame.jump(6)
        x_mm, y_mm = (
            (ORIGIN_MM + at, ORIGIN_MM + at + size) for at, size in zip(self.CORNER_MM, size_mm, strict=True)
        )
        self.settings = replace(self.rig.settings(mode), window=Window(x_mm, y_mm))
        clock = time.monotonic if options.get("real_time") else self.rig.clock
        self.scanner = stack.enter_context(Scanner(self.settings, clock=clock))

    def configure(self, **sections):
        changed = {name: replace(getattr(self.settings, name), **keys) for name, keys in sections.items()}
        self.scanner.settings = replace(self.settings, **changed)

    def fail(self, fault, after):
        """Cuts the timeout only as the fault strikes, so that a busy machine does not trip it first."""
        device = self.settings.detector if "detector" in fault or "reply" in fault else self.settings.stage
        self.rig.at(after, lambda: object.__setattr__(device, "timeout_s", 0.25))
        self.rig.inject(fault, after)

    def error(self, pixels):
        """Of each point, as a share of full scale."""
        rows, columns = np.indices(pixels.shape) / 2
        scene = self.rig.frame.scene.grown(self.rig.frame.length_mm())
        truth = transmission(scene, self.CORNER_MM[0] + columns, self.CORNER_MM[1] + rows)
        kind = self.settings.detector.kind
        return np.abs(pixels / (1023 if kind == "firmata" else INSTRUMENTS[kind].full_scale) - truth)


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: Bench(stack, tmp_path, **options)
