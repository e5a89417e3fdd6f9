"""The viewer in Chromium, used with the mouse. Screenshots go to the folder $SCREENSHOTS, if that is set."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import tiny_robots as tiny
from arms import DEMO_ARM, DEMO_JOINTS, RobotFiles
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import ep_planner as ep
from ep_planner.viewer.demo import demo_cell

PATIENCE = 600_000  # ms: the kernels may need compiling
ARGUMENTS = "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--no-proxy-server"
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `apt install chromium`"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*ARGUMENTS, LOOPBACK_ONLY])
        page, fetched, faults = browser.new_page(viewport={"width": 1200, "height": 640}), [], []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        browser.close()
    assert faults == [] and all(re.match(r"data:|(blob:)?http://127\.0\.0\.1:", url) for url in fetched)


def visit(page, url, words):
    page.goto(url)
    expect(status(page)).to_contain_text(words, timeout=PATIENCE)
    for notice in page.locator(".mantine-Notification-closeButton").all():  # of drawing with no graphics card
        notice.click()
    page.wait_for_timeout(3000)  # the scene fades in


def status(page):
    return page.get_by_role("status").first


def picture(page, name):
    """The 3D view's pixels, once the frames on their way are drawn."""
    page.wait_for_timeout(1500)
    folder = os.environ.get("SCREENSHOTS")
    image = Image.open(io.BytesIO(page.screenshot(path=folder and Path(folder, f"{name}.png")))).convert("RGB")
    return np.array(image, int)[:, : int(page.locator("canvas").first.bounding_box()["width"])]


def red_pixels(pixels):
    return int(((pixels[..., 0] > 150) & (pixels[..., 1:].max(axis=2) < 0.62 * pixels[..., 0])).sum())


def pixel_of(viewer, point):
    (client,) = viewer._server.get_clients().values()
    camera, (w, x, y, z) = client.camera, client.camera.wxyz
    right, down, ahead, _ = np.linalg.solve(ep.Pose(camera.position, (x, y, z, w)).matrix, [*point, 1.0])
    scale = camera.image_height / 2 / np.tan(camera.fov / 2) / ahead
    return camera.image_width / 2 + scale * right, camera.image_height / 2 + scale * down


def drag(page, viewer, point, shift):
    """Press the mouse at a point of a handle, and move it. It stays pressed."""
    page.mouse.move(*pixel_of(viewer, point))
    page.mouse.down()
    page.mouse.move(*pixel_of(viewer, np.add(point, shift)), steps=3)


def until(page, condition):
    for _ in range(600):
        if condition():
            return
        page.wait_for_timeout(100)
    pytest.fail("the viewer never got there")


def test_it_plays_plans_again_during_a_drag_and_shows_a_failure(page):
    robot, request, scene = demo_cell()

    def height():
        is_plan = isinstance(result := viewer.result, ep.Trajectory)
        return is_plan and robot.link_pose("tool0", dict(zip(DEMO_JOINTS, result.positions[-1], strict=True)))[2, 3]

    with ep.show(ep.Planner(robot, ep.Options(time_limit=30)), scene, request=request, port=0, block=False) as viewer:
        visit(page, viewer.url, "proven clear")
        at_rest, first = picture(page, "start"), viewer.result
        page.get_by_role("button", name="Play").click()
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", re.compile(r"^(0\.[3-9]|1)"))
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("button", name="Play")).to_be_visible()
        page.locator("input:visible").first.fill("0.55")
        until(page, lambda: viewer._time == 0.55)
        assert (np.abs(picture(page, "playing") - at_rest).max(axis=2) > 40).sum() > 3000

        drag(page, viewer, (0.5, 0.45, 0.12), (0, 0, 0.15))  # on the goal's z arrow, which points down
        until(page, lambda: abs(height() - 0.39) < 0.02)
        expect(status(page)).to_contain_text("proven clear")
        clear = red_pixels(picture(page, "planned"))
        page.mouse.move(*pixel_of(viewer, (0.5, 0.45, 0.02)), steps=3)
        page.mouse.up()
        expect(status(page)).to_contain_text(re.compile("GOAL_IN_COLLISION.*obstacle 'crate'"))
        assert red_pixels(picture(page, "failed")) > clear + 3000

        page.get_by_role("button", name="Reset", exact=True).click()
        until(page, lambda: abs(height() - 0.24) < 1e-3)
        page.locator("input:visible").last.click()
        page.get_by_role("option", name="2: wall").click()
        picture(page, "chosen")
        drag(page, viewer, (0.62, 0.0, 0.3), (0, 0, 0.12))
        page.mouse.up()
        until(page, lambda: abs(viewer._shown.scene.pose_of("wall").position[2] - 0.3) < 0.02)
        planner, raised = ep.Planner(robot), viewer._shown.scene
        assert planner.certify(viewer.result, request, raised) > 0 and scene.pose_of("wall").position[2] == 0.18
        assert not planner.check(first.positions, raised).valid.all()
        picture(page, "raised")


def test_names_stay_text_and_every_shape_is_drawn(page):
    name = "<img src=x onerror=window.ran=1>**{window.ran=1}**/"
    written = name.replace("<", "&lt;")
    robot = tiny.robot(
        tiny.link("base"), tiny.link(written, tiny.CUBE), tiny.joint(written, "prismatic", "base", written)
    )
    scene, points = ep.Scene(), np.random.default_rng(0).uniform(-0.05, 0.05, (200, 3))
    scene.add(f"{name}!", ep.Voxels([(0, 0, 0), (0, 0.1, 0)], 0.1), ep.Pose((0.5, 0, 0)))
    for i, shape in enumerate((ep.Sphere(0.05), ep.Capsule(0.03, 0.1), ep.Cone(0.05, 0.1), ep.PointCloud(points))):
        scene.add(f"shape {i}", shape, ep.Pose((0.15 * i, -0.25, 0.1)))
    scene.add("floor", ep.Plane(), ep.Pose((0, 0, -0.1)))
    with ep.show(robot, scene, request=ep.Request({name: 0}, ep.JointGoal({name: 0.5})), port=0, block=False) as viewer:
        visit(page, viewer.url, f"link '{name}' and obstacle '{name}!' collide")
        expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()
        assert red_pixels(picture(page, "names")) > 3000
        assert page.evaluate("window.ran") is None and page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("files", [False, True])
def test_the_command_listens_on_loopback_until_interrupted(files, page, tmp_path):
    q = np.array([[pan, 0.5, 1.4, -0.33, -1.57, 0] for pan in (-2, -1, 1)])
    for i in (0, 1):
        ep.save_trajectory(
            ep.Trajectory(DEMO_JOINTS, [0, 4], q[i : i + 2], 0 * q[:2], 0 * q[:2]), tmp_path / f"{i}.yaml"
        )
    given = [f"--{name}={path}" for name, path in RobotFiles.in_folder(DEMO_ARM)._asdict().items()]
    given += [f"--scene={DEMO_ARM / 'scene.yaml'}", "--trajectory", "0.yaml", "1.yaml"]
    program = "import sys, ep_planner.cli; sys.exit(ep_planner.cli.main())"
    command = [sys.executable, "-c", program, "view", "--no-browser", "--port=0", *given * files]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if "the viewer is at" in line)
            assert {link.laddr.ip for link in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
            visit(page, url, "obstacle 'wall' come closer" if files else "proven clear")
            assert (red_pixels(picture(page, f"command_{files}")) > 3000) == files
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_an_address_that_is_none_is_refused(demo_robot):
    with pytest.raises(ep.InputError, match="the port is 70000"):
        ep.show(demo_robot, port=70_000, block=False)
