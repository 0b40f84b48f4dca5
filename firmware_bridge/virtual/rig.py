"""The whole bench on ptys: stage, laser, detector, coupon and load frame, with faults to switch on.

Whatever the host waits for is added to the bench clock and answered at once. Only while the stage moves
and the host does not wait for it, as in a sweep, does real time pass; with `real_time=False` not even
then, for a host that takes its time from `clock`.
"""

import random
import select
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from firmware_bridge.settings import DetectorKind, DetectorSettings, ScannerSettings, StageSettings, Window
from firmware_bridge.virtual.detectors import INSTRUMENTS, VirtualFirmata, VirtualInstrument
from firmware_bridge.virtual.frame import LoadFrame
from firmware_bridge.virtual.grbl import VirtualGrbl
from firmware_bridge.virtual.motion import BenchClock
from firmware_bridge.virtual.optics import transmission
from firmware_bridge.virtual.port import Port
from firmware_bridge.virtual.scene import Scene

# A belt-driven stage with homing switches: 20 mm/s and 200 mm/s².
TUNED = {20: 1, 21: 1, 22: 1, 24: 100, 25: 1200, 32: 1, 110: 1200, 111: 1200, 120: 200, 121: 200}
ORIGIN_MM = -190.0  # where the scene's field starts, on both axes
GRID_MM = 0.25  # the light is worked out on this grid and interpolated
TIMEOUT_S = 2.0
TICK_S = 0.02
SPLIT_S = 0.001
GARBLE_EVERY = 200  # replies
LASTING_FAULTS = (
    "silent_stage",
    "silent_detector",
    "split",
    "garbled",
    "garbled_stage",
    "overload",
    "homing_fails",
    "laser_dead",
    "late_reply",  # this and the next end with the reply that they strike
    "double_reply",
)


class VirtualRig:
    def __init__(
        self,
        folder: Path,
        *,
        seed: int = 0,
        detector: DetectorKind = "pm101",
        controller: str = "grbl",
        block_cycles: int = 20_000,
        last_cycle: int = 160_000,
        block_s: float = 0.5,
        handshake: bool = True,
        step_mm: float = 0.5,
        scene: Scene | None = None,
        real_time: bool = True,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        scene = scene or Scene(seed=seed, step_mm=(step_mm, step_mm))
        export = folder / "test.steps.trends.csv"
        self.frame = LoadFrame(export, scene, block_cycles, last_cycle, block_s, handshake)
        self.clock = BenchClock()
        self.grbl = VirtualGrbl(self.clock, self._say, controller)
        self.grbl.settings.update(TUNED)
        self.grbl.locked = True
        self.grbl.probe, self.grbl.on_coolant = lambda: self.frame.holding, self.frame.set_done
        self.commands = self.grbl.commands
        self.readings = 0
        self.latency_s = 0.0  # by which the detector lags the light
        self.late_s = 1.25 * TIMEOUT_S
        self._kind, self._controller, self._real_time = detector, controller, real_time
        self._detector = (
            VirtualFirmata(self, time.monotonic)
            if detector == "firmata"
            else VirtualInstrument(self, INSTRUMENTS[detector])
        )
        self._stage_port, self._detector_port = Port(folder / "stage"), Port(folder / "detector")
        self._faults: set[str] = set()
        self._actions: list[tuple[int, Callable[[], object]]] = []
        self._noise = random.Random(seed)
        self._view: tuple[Scene, float] | None = None
        self._light: list[list[float]] = []
        self._answer_in_s = 0.0
        self._lock = threading.RLock()
        self._running = True
        self._thread = threading.Thread(target=self._serve, name="virtual rig", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._running = False
        self._thread.join()
        self._stage_port.unplug()
        self._detector_port.unplug()

    def settings(self, mode: Literal["step", "sweep"] = "step") -> ScannerSettings:
        """What an operator would set for this rig."""
        scene = self.frame.scene
        x_mm, y_mm = ((ORIGIN_MM, ORIGIN_MM + size_mm) for size_mm in scene.frame_mm)
        travel_mm = (-199.0, -1.0) if self._controller == "fluidnc" else None
        return ScannerSettings(
            StageSettings(
                str(self._stage_port.path),
                timeout_s=TIMEOUT_S,
                park_mm=(ORIGIN_MM, ORIGIN_MM - 5),
                travel_x_mm=travel_mm,
                travel_y_mm=travel_mm,
            ),
            DetectorSettings(str(self._detector_port.path), self._kind, timeout_s=TIMEOUT_S),
            Window(x_mm, y_mm, scene.step_mm),
            mode,
        )

    @property
    def laser_on(self) -> bool:
        return self.grbl.power > 0

    @property
    def done(self) -> bool:
        return self.grbl.coolant

    @property
    def bench_s(self) -> float:
        return self.clock.now_s

    def shift(self, x_mm: float, y_mm: float) -> None:
        """Moves the coupon, by this much along and across."""
        along, across = self.frame.scene.shift_mm
        self.frame.scene = replace(self.frame.scene, shift_mm=(along + x_mm, across + y_mm))

    def at(self, after: int, action: Callable[[], object]) -> None:
        """Runs `action` after that many more detector readings."""
        with self._lock:
            if after:
                self._actions.append((self.readings + after, action))
            else:
                action()

    def inject(self, fault: str, after: int = 0) -> None:
        """One of the events below, or one of LASTING_FAULTS, which lasts until `clear`."""
        events: dict[str, Callable[[], object]] = {
            "reset": self.grbl.reboot,
            "hard_limit": lambda: self.grbl.limit_alarm(1),
            "alarm_then_ok": lambda: setattr(self.grbl, "alarm_on_next_move", True),
            "feed_hold": self.grbl.hold,
            "unplug_stage": self._stage_port.unplug,  # the board has its own supply: the laser stays on
            "unplug_detector": self._detector_port.unplug,
        }
        self.at(after, (lambda: self._faults.add(fault)) if fault in LASTING_FAULTS else events[fault])

    def clear(self) -> None:
        """Ends every fault, and plugs everything in."""
        with self._lock:
            self._faults.clear()
            self._stage_port.plug()
            self._detector_port.plug()

    def sample(self, after_s: float, takes_s: float) -> float:
        (x, y, _), _ = self.grbl.carriage.at(self.clock.now_s + after_s - self.latency_s)
        if self._real_time and self.grbl.carriage.moving:
            self._answer_in_s = takes_s
        else:
            self.clock.now_s += takes_s
        self.readings += 1
        if "overload" in self._faults:
            return 2.0
        scene = self.frame.scene
        power = 0.0 if "laser_dead" in self._faults else self.grbl.power / self.grbl.settings[30]
        light = power and power * self._light_at(x - ORIGIN_MM, y - ORIGIN_MM)
        return light + self._noise.gauss(0, scene.noise * scene.brightness)

    def answer(self, data: bytes) -> None:
        faults = self._faults
        delay_s, self._answer_in_s = self._answer_in_s, 0.0
        if "late_reply" in faults:
            delay_s = self.late_s
        if "double_reply" in faults:
            data *= 2
        faults -= {"late_reply", "double_reply"}
        if "garbled" in faults and self._noise.randrange(GARBLE_EVERY) == 0:
            data = data[:2] + b"\xfe#" + data[3:]
        if "silent_detector" not in faults:
            self._transmit(self._detector_port, data, delay_s)

    def _say(self, line: str) -> None:
        if "garbled_stage" in self._faults and line == "ok":
            line = "o#"
        if "silent_stage" not in self._faults:
            self._transmit(self._stage_port, f"{line}\r\n".encode(), 0.0)

    def _transmit(self, port: Port, data: bytes, delay_s: float) -> None:
        if "split" in self._faults:
            cut = self._noise.randrange(len(data))
            port.send(data[:cut], delay_s)
            data, delay_s = data[cut:], delay_s + SPLIT_S
        port.send(data, delay_s)

    def _light_at(self, x_mm: float, y_mm: float) -> float:
        scene, length_mm = self.frame.scene, self.frame.length_mm()
        if not self._view or self._view[0] is not scene or self._view[1] != length_mm:
            self._view = scene, length_mm
            x, y = (np.arange(0, size_mm + 2 * GRID_MM, GRID_MM) for size_mm in scene.frame_mm)
            self._light = transmission(scene.grown(length_mm), x, y[:, None]).tolist()
        column, right = divmod(min(max(x_mm / GRID_MM, 0), len(self._light[0]) - 2), 1)
        row, down = divmod(min(max(y_mm / GRID_MM, 0), len(self._light) - 2), 1)
        (a, b), (c, d) = (
            line[int(column) : int(column) + 2] for line in self._light[int(row) : int(row) + 2]
        )
        return (a + (b - a) * right) * (1 - down) + (c + (d - c) * right) * down

    def _serve(self) -> None:
        ports = self._stage_port, self._detector_port
        wait_s, woke = TICK_S, time.monotonic()
        while self._running:
            try:
                readable = select.select([port.fd for port in ports if port.fd is not None], [], [], wait_s)[
                    0
                ]
            except OSError:  # unplugged from another thread
                continue
            with self._lock:
                slept, woke = woke, time.monotonic()
                if self._real_time and self.grbl.carriage.moving:
                    self.clock.now_s += woke - slept
                self._step(readable)
                wait_s = min(TICK_S, *(port.flush() for port in ports))
                if isinstance(self._detector, VirtualFirmata) and self._detector.channels:
                    wait_s = min(wait_s, self._detector.interval_s)

    def _step(self, readable: list[int]) -> None:
        self.frame.tick()
        self.grbl.finds_switches = "homing_fails" not in self._faults
        # The stage goes first: a status request that was sent before a query is answered before it.
        if self._stage_port.fd in readable or self.grbl.carriage.moving:
            self.grbl.receive(self._stage_port.receive())
        if self._detector_port.fd in readable:
            self._detector.receive(self._detector_port.receive())
        elif isinstance(self._detector, VirtualFirmata):
            self._detector.stream()
        for due in [entry for entry in self._actions if entry[0] <= self.readings]:
            self._actions.remove(due)
            due[1]()
