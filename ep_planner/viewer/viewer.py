"""The viewer: its controls, its clock, and what it does with each plan."""

import contextlib
import threading
import time
from typing import Any

import numpy as np

from ep_planner.errors import Error, InputError
from ep_planner.planning.planner import Planner
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import Robot
from ep_planner.trajectory.trajectory import Trajectory
from ep_planner.viewer import panels
from ep_planner.viewer.cell_view import CellView, extent
from ep_planner.viewer.handles import Edit, Handles
from ep_planner.viewer.planning_thread import Outcome, PlanningThread
from ep_planner.viewer.server import Server
from ep_planner.viewer.situation import Situation

PERIOD = 1 / 30  # s between frames
REST = 0.7  # s at the end of a motion, before it plays again
VIEWPOINT = np.array([2.0, 0.75, 1.1])  # from the middle of the cell, in its radii
FIELD_OF_VIEW = 0.8  # rad, from top to bottom
STARTING = "Loading the kernels. The first start on a machine compiles them, which takes about three minutes."


class Viewer:
    """A page that is being served.

    Attributes:
        url: where it is.
    """

    def __init__(self, robot: Robot | Planner, situation: Situation, host: str, port: int) -> None:
        self._first = self._asked = self._shown = situation
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._joints, (middle, radius) = JointGroup(situation.robot, situation.robot.joint_names), extent(situation)
        self._server = server = Server(host, port)
        self.url, self._time, self._is_playing = server.url, 0.0, False
        server.initial_camera.look_at, server.initial_camera.position = middle, middle + radius * VIEWPOINT
        server.initial_camera.fov = FIELD_OF_VIEW
        server.scene.add_grid(
            "/floor", 8 * radius, 8 * radius, cell_size=0.1, section_size=0.5, position=(0, 0, -0.002)
        )
        with self._lock:
            self._add_controls(situation, radius)
            self._cell = CellView(server.scene, situation)
            self._present(Outcome(situation, situation, []))
            if situation.is_due:
                self._status.content = panels.notice(STARTING)
            self._planning = PlanningThread(robot, self._present)
            self._planning.submit(situation)
        threading.Thread(target=self._keep_time, name="ep_planner viewer clock", daemon=True).start()

    @property
    def result(self) -> Trajectory | Error | None:
        """The failure that is shown, or else the last of the trajectories."""
        shown = self._shown
        return shown.error or (shown.trajectories[-1] if shown.trajectories else None)

    def wait(self) -> None:
        """Until Ctrl-C, which closes it, or until another thread does."""
        with contextlib.suppress(KeyboardInterrupt):
            self._closed.wait()
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            self._closed.set()
        self._planning.close()
        self._server.stop()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add_controls(self, situation: Situation, radius: float) -> None:
        gui = self._server.gui
        self._status, self._button = gui.add_html(""), gui.add_button("Play")
        self._slider = gui.add_slider("Time (s)", 0.0, 1.0, 0.001, 0.0)
        self._handles = Handles(self._server, situation, 0.3 * radius, self._change)
        gui.add_button("Reset", color="gray").on_click(lambda _: self._change(self._reset))
        gui.add_html(panels.legend())
        self._table = gui.add_html("")
        self._button.on_click(lambda _: self._play(not self._is_playing))
        self._slider.on_update(self._slid)

    def _change(self, edit: Edit) -> None:
        with self._lock:
            try:
                situation = edit(self._asked)
            except InputError as error:
                self._status.content = panels.notice(str(error))
                return
            if situation is not self._asked:
                self._asked = situation
                self._cell.place_obstacles(situation, 0.0)
                self._status.content = panels.notice("Planning…" if self._planning.is_warm else STARTING)
                self._planning.submit(situation)

    def _reset(self, _: Situation) -> Situation:
        self._handles.place(self._first)
        return self._first

    def _present(self, outcome: Outcome) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            situation, error = outcome.answered, outcome.answered.error
            self._shown, self._timeline = situation, situation.timeline
            self._peaks, duration = self._timeline.peaks(), self._timeline.duration
            if outcome.asked is self._asked or error:  # a proof for a cell that has changed since is not announced
                is_ours = outcome.asked.is_due and situation.trajectories
                self._status.content = panels.planned(situation) if is_ours else panels.status(situation)
            self._cell.draw_paths(outcome.traces)
            self._cell.mark(getattr(error, "pair", None) or ())
            self._slider.max = max(round(duration, 3), 0.001)
            self._slider.disabled = self._button.disabled = not duration
            self._seek_outcome(situation, is_new=outcome.asked is not self._first)

    def _seek_outcome(self, situation: Situation, is_new: bool) -> None:
        """A failure's posture; else the end of a new plan, where the hand is on the handle; else the start."""
        if error := situation.error:
            self._play(False)
            self._seek(getattr(error, "time", None) or 0.0, getattr(error, "positions", None))
        else:
            self._seek(self._timeline.duration * is_new)

    def _seek(self, seconds: float, posture: Any = None) -> None:
        """Beyond the end of the motion, the robot rests there. A `posture` is shown in place of the motion's."""
        instant = self._timeline.at(seconds)
        instant = instant._replace(positions={**instant.positions, **(posture or {})})
        self._time, within = seconds, min(seconds, self._timeline.duration)
        with self._server.atomic():
            self._slider.value = min(round(within, 3), self._slider.max)
            self._cell.place_robot(self._shown, instant.positions)
            self._cell.place_obstacles(self._asked, seconds if posture else within)
            self._table.content = panels.joint_table(self._joints, instant, self._peaks)

    def _play(self, is_playing: bool) -> None:
        with self._lock:
            self._is_playing, self._button.label = is_playing, "Pause" if is_playing else "Play"
            if is_playing and self._time >= self._timeline.duration:
                self._seek(0.0)

    def _slid(self, event: Any) -> None:
        if event.client is not None:  # and not the clock
            with self._lock:
                self._play(False)
                self._seek(event.target.value)

    def _keep_time(self) -> None:
        last = time.monotonic()
        while not self._closed.wait(PERIOD):
            before, last = last, time.monotonic()
            with self._lock:
                if self._is_playing and not self._closed.is_set():
                    self._seek((self._time + last - before) % (self._timeline.duration + REST))
