import ast
import re

import pytest

from firmware_bridge.virtual.grbl import VirtualGrbl
from firmware_bridge.virtual.motion import BenchClock

RECORDED_PACE = 0.7  # the recorded board ran this much slower than the wall clock


class Board:
    def __init__(self, **settings):
        self.clock, self.said = BenchClock(), []
        self.grbl = VirtualGrbl(self.clock, self.said.append)
        self.grbl.settings.update({int(key[1:]): value for key, value in settings.items()})

    def __call__(self, text):
        self.said.clear()
        self.grbl.receive(text.encode())
        return list(self.said)


def comparable(lines):
    """Where the stage is during a move or after an interrupted one depends on timing, as do WCO and Ov."""
    lines = [re.sub(r"\|(WCO|Ov|A):[^|>]*", "", line) for line in lines if not line.startswith("<Home")]
    return [re.sub(r"^<(Run|Hold|Alarm).*|^<(Idle)\|MPos:-9\.\d+", r"<\1\2", line) for line in lines]


@pytest.mark.parametrize("part", [1, 2])
def test_it_answers_as_recorded_grbl_does(data, part):
    text = (data / "controllers" / "grbl-transcript.txt").read_text().split("\n===== ")[part]
    text = re.sub(r"('\$H\\n'\n).*> '\?'\n", r"\1", text)  # homing is never seen half done
    events = re.findall(r"^ *([\d.]+) ([<>]) (.*)$", text, re.MULTILINE)
    events = events[[way for _, way, _ in events].index(">") :]  # after the first boot's blank EEPROM
    board, recorded, last_s = Board(), [], 0.0
    board.grbl.finds_switches = part == 1
    for wall_s, way, literal in events:
        if way == ">":
            board.clock.now_s += (float(wall_s) - last_s) * RECORDED_PACE
            board.grbl.receive(ast.literal_eval(literal).encode())
        else:
            recorded.append(ast.literal_eval(literal).removesuffix("\r\n"))
        last_s = float(wall_s)
    assert comparable(board.said) == comparable(recorded)


def test_ok_means_queued_and_a_dwell_waits_for_rest():
    board = Board()
    assert board("G1 X-1\n") == ["error:22"]
    assert board("G1 X-100 F300\n$$\n") == ["ok", "error:8"]
    board.clock.now_s = 10.25
    assert board("?")[0].startswith("<Run|MPos:-50.000,0.000,0.000|FS:300,0")
    assert board("G4 P0.5\n") == ["ok"]
    assert board.clock() == pytest.approx(100 / 5 + 5 / 10 + 0.5)


def test_a_short_move_never_reaches_its_feed():
    board = Board()
    board("G1 Y-0.4 F9000\nG4 P0\n")
    assert board.clock() == pytest.approx(2 * (0.4 / 10) ** 0.5)


def test_lines_and_errors():
    assert Board()("G90\r\nG99\nhello\n$H\n") == ["ok", "ok", "error:20", "error:2", "error:5"]


def test_a_soft_limit_silences_it_until_a_reset():
    board = Board(s20=1, s22=1)
    assert board("G0 X5\n?$X\n") == ["ALARM:2", "[MSG:Reset to continue]"]
    assert board("\x18")[:3] == ["ok", "", "Grbl 1.1h ['$' for help]"]
    assert board("G0 X-1\n$H\n") == ["error:9", "ok"]


def test_a_hold_blocks_a_dwell():
    board = Board()
    assert board("G1 X-5 F500\n!G4 P0\n") == ["ok"]
    assert board("~") == ["ok"]


@pytest.mark.parametrize(("line", "power"), [("G0 M3", 0), ("G1 F9 M3", 1000), ("G1 F9 M4", 0)])
def test_laser_mode(line, power):
    board = Board(s32=1)
    board(f"{line} S1000\n")
    assert board.grbl.power == power


def test_reports_follow_the_settings():
    board = Board(s10=2, s13=1)
    board("G0 X-25.4\nG4 P0\nG92 X0\n")
    assert board("?") == ["<Idle|WPos:0.0000,0.0000,0.0000|Bf:15,128|FS:0.0,0|WCO:-1.0000,0.0000,0.0000>"]
    assert ["WCO" in line for line in board("?" * 10)] == [False] * 9 + [True]
