"""Drives, affine control and noise, as a user gives them, and how the integrators call them."""

import ctypes
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.dynamics.arguments import MOST_NUMBERS, of_type
from ep_planner.dynamics.coordinates import PerJoint
from ep_planner.dynamics.inputs import DONE, INTERRUPTED, SINGULAR, make_inputs
from ep_planner.dynamics.model import Model
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import checks
from ep_planner.geometry.batches import Operation, apply

MOST_JUMP_RATE = 1e9  # per second
MOST_JUMPS = 1e18  # in a step, on average: numpy draws no more
_DIFFERENCE = 1e-5  # the step by which outputs are differentiated

DriveFunction = Callable[[float, Floats, Floats], ArrayLike]
"""The force (nv,) at (t, q, v)."""

_Callback = ctypes.CFUNCTYPE(None)


@dataclass(frozen=True)
class Control:
    """Affine Hamiltonian control: H - u_j Hʲ takes the place of H.

    Attributes:
        outputs: the coupling Hamiltonians Hʲ(q, p), which are also what the system puts out. They must be smooth, for
            they are differentiated numerically.
        feedback: the controls u(t, q, p), one for each output.
    """

    outputs: Callable[[Floats, Floats], ArrayLike]
    feedback: Callable[[float, Floats, Floats], ArrayLike]


@dataclass(frozen=True)
class Noise:
    """Random impulses on the joints: dp gains B dW, and jumps.

    Attributes:
        diffusion: B, in N m √s or N √s: its diagonal, an (nv, nv) matrix, or a function of (t, q) that gives either.
        jump_rate: the mean number of jumps in a second.
        jump_size: the standard deviation of a jump's normal impulse on each coordinate, in N m s or N s.
    """

    diffusion: PerJoint | Callable[[float, Floats], ArrayLike] = 0.0
    _: KW_ONLY
    jump_rate: float = 0.0
    jump_size: PerJoint = 0.0


class Forcing:
    """The inputs of one run, with the callback that keeps them up to date."""

    def __init__(
        self,
        model: Model,
        step: float,
        steps: int,
        noise: Noise | None,
        seed: int,
        drive: DriveFunction | None = None,
        control: Control | None = None,
    ) -> None:
        if drive is not None and not callable(drive):
            raise InputError(f"the drive must be a function of (t, q, v), not {type(drive).__name__}")
        if control is not None and not (
            callable(of_type(control, Control, "control").outputs) and callable(control.feedback)
        ):
            raise InputError("a control needs two functions: outputs(q, p) and feedback(t, q, p)")
        self._model, self._step, self._drive, self._control = model, step, drive, control
        self._noise = of_type(noise or Noise(), Noise, "noise")
        self._raised: BaseException | None = None
        diffusing, jumping = np.random.default_rng(checks.count(seed, "the seed", 0)).integers(2**63, size=2)
        shape, varies = (steps, model.space.nv), callable(self._noise.diffusion)
        self._white = (
            np.random.default_rng(diffusing).normal(size=shape) / math.sqrt(step) if noise else np.zeros(shape)
        )
        self._jumps = self._jump_impulses(np.random.default_rng(jumping), shape) / step
        steady = 0.0 if varies else self._diffused(self._noise.diffusion, self._white)
        self.inputs = make_inputs(model.space.nq, self._jumps + steady, varies or bool(drive or control))
        self.callback = _Callback(self._answer)

    def check(self, status: int, remedy: str) -> None:
        """Raise whatever ended the run early."""
        time = self.inputs.step[0] * self._step
        if status == INTERRUPTED:
            raise self._raised or KeyboardInterrupt()
        if status == SINGULAR:
            raise InputError(f"the mass matrix is singular at {time:.6g} s: some motion of the joints moves no mass")
        if status != DONE:
            raise PlanningError(f"the step at {time:.6g} s did not converge: {remedy}", ErrorCode.NOT_CONVERGED)

    def _jump_impulses(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        rate, size = self._noise.jump_rate, self._model._coordinates.spread(self._noise.jump_size, "the jump size")
        if not isinstance(rate, numbers.Real) or not 0.0 <= rate <= MOST_JUMP_RATE:
            raise InputError(f"the jump rate is {rate!r}: give a number from 0 to {MOST_JUMP_RATE:g} a second")
        if bool(rate) != size.any():
            raise InputError("jumps need both a jump_rate and a jump_size")
        if rate * self._step > MOST_JUMPS:
            raise InputError(f"a step of {self._step:g} s is too long for that jump rate: take more steps")
        counts = rng.poisson(rate * self._step, (shape[0], 1))
        return np.sqrt(counts) * size * rng.normal(size=shape) if rate else np.zeros(shape)

    def _diffused(self, diffusion: Any, white: Floats) -> Floats:
        if isinstance(diffusion, Mapping):
            return white * self._model._coordinates.spread(diffusion, "the diffusion")
        matrix, nv = checks.finite(diffusion, "the diffusion"), white.shape[-1]
        if matrix.shape not in ((), (nv,), (nv, nv)):
            raise InputError(f"the diffusion must be a number, {nv} numbers or a {nv}×{nv} matrix, not {matrix.shape}")
        return white @ matrix.T if matrix.ndim == 2 else white * matrix

    def _answer(self) -> None:
        """An exception cannot pass through a kernel, so `check` raises it."""
        try:
            self._update(int(self.inputs.step[0]), float(self.inputs.time[0]))
            self.inputs.answered[0] = 1
        except BaseException as error:
            self._raised = error

    def _update(self, step: int, time: float) -> None:
        inputs, space = self.inputs, self._model.space
        if self._drive:
            inputs.drive[:] = _answered(self._drive(time, inputs.q.copy(), inputs.v.copy()), "the drive", space.nv)
        if callable(self._noise.diffusion):
            diffusion = self._noise.diffusion(time, inputs.q.copy())
            inputs.noise[step] = self._jumps[step] + self._diffused(diffusion, self._white[step])
        if self._control:
            u = controls(self._control, time, inputs.q, inputs.p)
            signs = _DIFFERENCE * np.vstack([np.eye(space.nv), -np.eye(space.nv)])
            scales = 1.0 + np.abs(inputs.p)
            states = [(q, inputs.p) for q in apply(space.layout, Operation.INTEGRATE, inputs.q, signs)]
            states += [(inputs.q, p) for p in inputs.p + signs * scales]
            values = (outputs(self._control, states, len(u)) @ u).reshape(2, 2, space.nv)
            by_q, by_p = (values[:, 0] - values[:, 1]) / (2 * _DIFFERENCE)
            inputs.coupling[:], inputs.velocity_offset[:] = by_q, by_p / scales


def controls(control: Control, time: float, q: Floats, p: Floats) -> Floats:
    return checks.finite(control.feedback(time, q.copy(), p.copy()), "the feedback").ravel()


def outputs(control: Control, states: list[tuple[Floats, Floats]], count: int) -> Floats:
    """(len(states), count)."""
    rows: Any = [control.outputs(q.copy(), p.copy()) for q, p in states]
    values = checks.finite(rows, "the outputs")
    if values[0].size != count:
        raise InputError(f"there are {values[0].size} outputs, but the feedback gives {count} controls")
    return values.reshape(len(states), count)


def _answered(value: ArrayLike, name: str, size: int) -> Floats:
    return checks.single(checks.vectors(value, size, name), name)


def refuse_long_run(model: Model, steps: float) -> None:
    if steps * model.space.nq > MOST_NUMBERS:
        raise InputError(f"that is {steps:.0f} steps, and the limit for this model is {MOST_NUMBERS // model.space.nq}")
