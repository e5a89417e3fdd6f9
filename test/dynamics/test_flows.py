"""The flows keep what mechanics says they keep, and follow closed forms and Pinocchio."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from twins import inertial, one_joint, state, twin

import ep_planner as ep
from ep_planner.dynamics import Control, Model, Noise, Rayleigh, Springs, hamiltonian_flow, lagrangian_flow

WEIGHTLESS = (0, 0, 0)
FLOWS = [lagrangian_flow, hamiltonian_flow]


def slider(**options):
    """1 kg on a level rail, so that p = v."""
    return Model(one_joint("prismatic", inertial(1.0), "1 0 0"), **options)


def pushing(t, q, v):
    return np.sin(3 * t + np.arange(len(v))) - 0.1 * np.roll(v, 1)


def test_the_lagrangian_flow_follows_pinocchio_integrated_by_scipy():
    peer = twin("ur10")
    model = Model(peer.robot)
    q, v, _ = state(model)

    def rates(t, y):
        return np.r_[y[6:], peer.forward_dynamics(y[:6], y[6:], 0.01 * pushing(t, y[:6], y[6:]))]

    flow = lagrangian_flow(model, q, v, 0.5, 1000, drive=lambda *at: 0.01 * pushing(*at))
    exact = solve_ivp(rates, (0, 0.5), np.r_[q, v], "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    assert_allclose(np.r_[flow.q[-1], flow.v[-1]], exact, atol=1e-8)


@pytest.mark.parametrize("name", ["ur10", "balls", "every", "geared"])
def test_the_two_flows_agree_to_second_order(name):
    model = Model(twin(name).robot, springs=Springs(2.0), dissipation=Rayleigh(0.02, stretched=0.01, cubic=0.001))
    q, v, _ = state(model)
    exact, gaps = lagrangian_flow(model, q, v, 0.2, 2000), []
    for steps in (1000, 2000):
        flow = hamiltonian_flow(model, q, model.momentum(q, v), 0.2, steps)
        gaps.append(np.abs(np.r_[flow.q[-1] - exact.q[-1], flow.p[-1] - exact.p[-1]]).max())
    assert gaps[1] < 1e-5
    assert gaps[0] / gaps[1] == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("name", ["ur10", "balls"])
def test_energy_does_not_drift_over_a_hundred_thousand_steps(name):
    peer = twin(name)
    model = Model(peer.robot)
    q, v = ([0, 1.1, 0.3, 0.2, 0.5, 0], np.zeros(6)) if name == "ur10" else state(model)[:2]
    flow = hamiltonian_flow(model, q, model.momentum(q, v), 100.0, 100_000)
    error = np.array([*map(peer.energy, flow.q[::20], flow.v[::20])]) - peer.energy(flow.q[0], v)
    assert_allclose(flow.energy[::20] - flow.energy[0], error, atol=1e-9)
    first, *_, last = np.array_split(error, 5)
    assert np.abs(error).max() < 1e-3 * np.sum(flow.p * flow.v, axis=1).max() / 2
    assert abs(last.mean() - first.mean()) < first.std()


def test_the_energy_of_a_pointing_rod_does_not_drift():
    """It is round, so no torque is needed to keep it from rolling, and it is a Hamiltonian system on the sphere."""
    rod = one_joint("pointing", inertial(2.0, (0.1, 0.1, 0.05), '<origin xyz="0 0 0.3"/>'))
    model = Model(rod, gravity=(3, 1, -9))
    q, v, _ = state(model)
    first, *_, last = np.array_split(hamiltonian_flow(model, q, model.momentum(q, v), 100.0, 100_000).energy, 5)
    assert abs(last.mean() - first.mean()) < 0.1 * first.std() < 1e-6


def test_a_lopsided_pointing_joint_keeps_its_energy_to_second_order():
    """Keeping it from rolling is a constraint on velocities, which leaves no symplectic form to keep."""
    model = Model(twin("wand").robot)
    q, _, p = state(model)
    coarse, fine = (np.ptp(hamiltonian_flow(model, q, p, 1.0, steps).energy) for steps in (1000, 2000))
    assert coarse / fine == pytest.approx(4, rel=0.02)


def test_a_long_step_keeps_the_symplectic_form():
    model, h = Model(twin("short").robot, springs=Springs([3, 1, 2, 4, 50])), 1e-5
    q, v, _ = state(model)
    p, space, nv = model.momentum(q, 2 * v), model.space, model.space.nv

    def end(x):
        flow = hamiltonian_flow(model, space.integrate(q, x[:nv]), p + x[nv:], 0.05, 1)
        return flow.q[1], flow.p[1]

    def form(momentum):
        """The canonical form on body velocities and momenta."""
        brackets = np.einsum("jik,i->jk", space.ad(np.eye(nv)), momentum)
        return np.block([[brackets, np.eye(nv)], [-np.eye(nv), np.zeros((nv, nv))]])

    pairs = [(end(-x), end(x)) for x in h * np.eye(2 * nv)]
    jacobian = np.array([np.r_[space.difference(a[0], b[0]), b[1] - a[1]] for a, b in pairs]).T / (2 * h)
    assert_allclose(jacobian.T @ form(end(np.zeros(2 * nv))[1]) @ jacobian, form(p), atol=1e-7)


def test_a_tumbling_robot_keeps_its_momentum_exactly():
    peer = twin("tumbling")
    model = Model(peer.robot, gravity=WEIGHTLESS)
    q, v, _ = state(model)
    flow = hamiltonian_flow(model, q, model.momentum(q, v), 5.0, 250)

    def about_origin(q, v):
        central = pin.computeCentroidalMomentum(peer.model, peer.data, q, v)
        return np.r_[central.linear, central.angular + np.cross(peer.data.com[0], central.linear)]

    assert_allclose(about_origin(flow.q[-1], flow.v[-1]), about_origin(q, v), rtol=0, atol=1e-9)


def test_stiff_ligaments_neither_limit_the_step_nor_let_the_joints_part():
    robot = twin("human").robot
    model = Model(robot, springs=Springs(dict.fromkeys(robot.joint_names, (1e8, 1e8, 1e8, 0, 0, 0))))
    q, v = model.configuration({}), np.tile([0, 0, 0, 1, -1, 0.5], 2)
    flow = hamiltonian_flow(model, q, model.momentum(q, v), 0.5, 500)  # a step spans more than a period of the springs
    assert np.abs(flow.q[:, [0, 1, 2, 7, 8, 9]]).max() < 1e-5
    assert np.ptp(flow.energy) < 1e-3
    exact = lagrangian_flow(model, q, v, 0.5, 50_000)
    assert_allclose(flow.q[-1], exact.q[-1], atol=1e-4)
    with pytest.raises(ep.PlanningError, match="take more steps"):
        lagrangian_flow(model, q, v, 0.5, 500)


@pytest.mark.parametrize("flow", FLOWS)
def test_a_driven_damped_oscillator_settles_on_its_closed_form(flow):
    model = slider(springs=Springs(9.0), dissipation=Rayleigh(4.0))
    run = flow(model, 0.0, 0.0, 10.0, 2000, drive=lambda t, q, v: np.cos(2 * t))
    assert_allclose(run.q[-500:, 0], (np.exp(2j * run.times[-500:]) / (9 - 4 + 8j)).real, atol=1e-5)


@pytest.mark.parametrize("flow", FLOWS)
def test_biquadratic_dissipation_slows_by_its_closed_form(flow):
    run = flow(slider(dissipation=Rayleigh(cubic=2.0)), 0.0, 1.0, 2.0, 2000)
    assert_allclose(run.v[:, 0], (1 + 4 * run.times) ** -0.5, atol=1e-6)


@pytest.mark.parametrize(("flow", "order"), [(lagrangian_flow, 4), (hamiltonian_flow, 2)])
def test_the_power_balance_closes(flow, order):
    peer, misses = twin("every"), []
    model = Model(peer.robot, dissipation=Rayleigh(0.1, stretched=0.2, cubic=0.05))
    q, v, _ = state(model)
    for steps in (500, 1000):
        run = flow(model, q, v if flow is lagrangian_flow else model.momentum(q, v), 0.2, steps, drive=pushing)
        gained = peer.energy(run.q[-1], run.v[-1]) - peer.energy(q, v)
        misses.append(abs(gained - run.work["drive"][-1] - run.work["dissipation"][-1]))
    assert misses[1] < {4: 1e-9, 2: 1e-5}[order]
    assert misses[0] / misses[1] > 0.9 * 2**order
    power = np.sum(run.v * [*map(pushing, run.times, run.q, run.v)], axis=1)
    assert run.work["drive"][-1] == pytest.approx(np.sum(power[1:] + power[:-1]) * run.times[1] / 2, abs=1e-4)
    assert abs(run.work["drive"][-1]) > 0.01
    assert (np.diff(run.work["dissipation"]) < 0).all()


def test_control_through_position_and_momentum_is_the_flow_of_the_affine_hamiltonian():
    control = Control(lambda q, p: [q[0], p[0]], lambda t, q, p: [-4 * q[0], 0.5])
    run = hamiltonian_flow(slider(), 1.0, 0.5, 1.0, 400, control=control)  # q' = p - 0.5, p' = -4 q
    assert_allclose(run.outputs, np.c_[np.cos(2 * run.times), 0.5 - 2 * np.sin(2 * run.times)], atol=2e-5)
    assert_allclose(run.controls, np.c_[-4 * run.q, np.full(401, 0.5)])


def test_the_controlled_balance_closes():
    model = Model(twin("short").robot, dissipation=Rayleigh(0.3))
    q, _, p = state(model)
    control = Control(lambda q, p: [q[1] * q[4] + q[0], q[5] * p[2]], lambda t, q, p: [np.cos(5 * t) - p[0], 1 + q[2]])
    misses = []
    for steps in (100, 200):
        run = hamiltonian_flow(model, q, 0.3 * p, 0.1, steps, drive=pushing, control=control)
        misses.append(np.abs(run.energy - run.energy[0] - sum(run.work.values())).max())
    assert misses[1] < 1e-4 * np.abs(run.work["control"]).max()
    assert misses[0] / misses[1] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("flow", FLOWS)
@pytest.mark.parametrize("jumps", [False, True])
def test_noise_adds_the_mean_power_of_the_theory(flow, jumps):
    """Friction keeps the robot slow, so the power is what it takes out, with the rest left as energy."""
    peer = twin("short")
    model = Model(peer.robot, springs=Springs(20.0), dissipation=Rayleigh(10.0), gravity=WEIGHTLESS)
    sizes, rng = np.array([0.02, 0.01, 0.02, 0.01, 0.05]), np.random.default_rng(2)
    diffusion = np.sqrt(300) * np.diag(sizes) if jumps else 0.2 * rng.normal(size=(5, 5))
    noise = Noise(jump_rate=300, jump_size=sizes) if jumps else Noise(diffusion)
    run = flow(model, model.configuration({}), np.zeros(5), 20.0, 40_000, noise=noise)
    mobilities = np.linalg.inv([*map(peer.mass_matrix, run.q[::100])])
    expected = np.trace(diffusion.T @ mobilities.mean(axis=0) @ diffusion) / 2
    assert (run.energy[-1] - run.work["dissipation"][-1]) / 20.0 == pytest.approx(expected, rel=0.06)
    assert run.energy[-1] == pytest.approx(sum(work[-1] for work in run.work.values()), abs=1e-3 * 20 * expected)


def test_noise_follows_its_seed_and_its_diffusion():
    model, noise = slider(), Noise(0.3, jump_rate=20, jump_size=0.1)
    first, again, other = (hamiltonian_flow(model, 0, 0, 1.0, 100, noise=noise, seed=seed).p for seed in (4, 4, 5))
    assert (first == again).all()
    assert (first != other).any()
    assert_allclose(lagrangian_flow(model, 0, 0, 1.0, 100, noise=noise, seed=4).p, first, atol=1e-12)
    fading = Noise(lambda t, q: 0.3 * (t < 0.5), jump_rate=20, jump_size=0.1)
    faded = hamiltonian_flow(model, 0, 0, 1.0, 100, noise=fading, seed=4).p
    assert_allclose(faded[:51], first[:51], atol=1e-12)
    assert 0 < np.count_nonzero(np.abs(np.diff(faded[50:, 0])) > 1e-12) < 25  # the jumps alone


@pytest.mark.parametrize("flow", FLOWS)
def test_an_error_in_a_users_function_comes_out_unchanged(flow):
    with pytest.raises(ZeroDivisionError):
        flow(slider(), 0, 0, 1.0, 10, drive=lambda t, q, v: 1 / (t < 0.5))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 0}, "steps must be"),
        ({"steps": 10**9}, "the limit for this model"),
        ({"duration": -1}, "duration must be"),
        ({"q": [[0], [1]]}, "not a batch"),
        ({"drive": [1.0]}, "must be a function"),
        ({"drive": lambda t, q, v: [1, 2]}, "drive must have 1 numbers"),
        ({"drive": lambda t, q, v: np.nan}, "drive holds a number that is not finite"),
        ({"control": Control(lambda q, p: q, lambda t, q, p: [1, 2])}, "1 outputs, but the feedback gives 2"),
        ({"control": Control(1, 2)}, "needs two functions"),
        ({"noise": 0.1}, "of type Noise"),
        ({"noise": Noise([1, 2])}, "diffusion must be"),
        ({"noise": Noise(jump_rate=3)}, "both a jump_rate and a jump_size"),
        ({"noise": Noise(jump_rate=-3, jump_size=1)}, "jump rate is -3"),
        ({"noise": Noise(jump_rate=1e9, jump_size=1), "duration": 1e12}, "too long for that jump rate"),
        ({"control": Control(lambda q, p: q, lambda t, q, p: [1] * (1 + (t == 0)))}, "same number of controls"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_a_bad_run_is_refused_with_its_cause(options, cause):
    with pytest.raises(ep.InputError, match=cause):
        hamiltonian_flow(slider(), **{"q": 0, "p": 0, "duration": 1.0, "steps": 10} | options)


def test_an_explicit_step_that_ends_in_finite_nonsense_is_refused():
    spring = slider(springs=Springs(1.0))
    assert lagrangian_flow(spring, 1, 0, 10.0, 20).q[-1] == pytest.approx(np.cos(10.0), abs=0.01)
    with pytest.raises(ep.PlanningError, match=r"energy errs by .* take more steps"):
        lagrangian_flow(spring, 1, 0, 10.0, 2)


def test_a_step_that_is_too_long_is_refused():
    model = Model(twin("balls").robot)
    q, _, p = state(model)
    with pytest.raises(ep.PlanningError, match="at 0 s did not converge") as refusal:
        hamiltonian_flow(model, q, 100 * p, 1.0, 2, drive=pushing)
    assert refusal.value.code == ep.ErrorCode.NOT_CONVERGED
