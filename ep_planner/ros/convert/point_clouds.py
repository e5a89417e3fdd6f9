"""PointCloud2 messages as arrays of points."""

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from ep_planner._jit import Floats
from ep_planner.collision.shapes import (
    MOST_POINTS,
)
from ep_planner.errors import InputError

_FLOATS = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}


def read_points(cloud: PointCloud2) -> Floats:
    """The x, y and z of every point, as (n, 3). Other fields are passed over."""
    rows, columns = cloud.height, cloud.width
    if rows * columns > MOST_POINTS:
        raise InputError(f"it has {rows * columns} points, and the limit is {MOST_POINTS}: thin them out")
    if not rows * columns and not cloud.data:
        return np.empty((0, 3))
    row_step = cloud.row_step or columns * cloud.point_step  # some drivers leave it out
    if not 0 < columns * cloud.point_step <= row_step or len(cloud.data) != rows * row_step:
        raise InputError(
            f"its {len(cloud.data)} bytes are not {rows} rows of {columns} points, "
            f"with a point_step of {cloud.point_step} and a row_step of {cloud.row_step}: correct its publisher"
        )
    fields, points = {field.name: field for field in cloud.fields}, np.empty((rows, columns, 3))
    for axis, name in enumerate("xyz"):
        if name not in fields or fields[name].datatype not in _FLOATS:
            raise InputError(f"it has no field {name} of FLOAT32 or FLOAT64: its fields are {list(fields)}")
        kind = np.dtype(("<", ">")[cloud.is_bigendian] + _FLOATS[fields[name].datatype])
        if (offset := fields[name].offset) + kind.itemsize > cloud.point_step:
            raise InputError(f"its field {name}, at the offset {offset}, overruns the point_step of {cloud.point_step}")
        points[..., axis] = np.ndarray((rows, columns), kind, cloud.data, offset, (row_step, cloud.point_step))
    return points.reshape(-1, 3)
