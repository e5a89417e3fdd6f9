"""What rviz needs of a mesh's marker."""

import numpy as np
import pytest
import trimesh

from ep_planner.collision.shapes import Mesh, Solid
from ep_planner.ros.visualization.solid_markers import OUTLINE_TRIANGLES, solid_markers


@pytest.mark.parametrize("scale", [(1.0, 2.0, 3.0), (1.0, 1.0, 0.0), (1.0, 0.0, 0.0)])
def test_a_large_mesh_is_drawn_as_an_outline_that_faces_outwards(scale):
    ball = trimesh.creation.icosphere(4)
    (marker,) = solid_markers([Solid(Mesh(ball.vertices * scale, ball.faces))], (1.0, 1.0, 1.0, 1.0))
    corners = np.array([(p.x, p.y, p.z) for p in marker.points]).reshape(-1, 3, 3)
    assert corners.max(axis=(0, 1)) == pytest.approx(scale, abs=1e-3)
    if all(scale):
        assert len(corners) <= OUTLINE_TRIANGLES and (np.linalg.det(corners) > 0).all()
