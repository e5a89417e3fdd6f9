"""Declaring a node's parameters."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter


def given_parameters(node: Node) -> dict[str, Parameter]:
    """What the node's files and command line set, whether or not it is ever declared."""
    given: dict[str, Parameter] = node._parameter_overrides
    return given


def declare(
    node: Node,
    name: str,
    default: Any,
    description: str,
    bounds: tuple[float, float] | None = None,
    *,
    read_only: bool = True,
) -> Any:
    """Declare a parameter, and return its value. Whole numbers need no decimal point."""
    given = given_parameters(node)
    if (override := given.get(name)) is not None:
        if isinstance(default, float) and override.type_ is Parameter.Type.INTEGER:
            given[name] = Parameter(name, value=float(override.value))
        elif default is Parameter.Type.DOUBLE_ARRAY and override.type_ is Parameter.Type.INTEGER_ARRAY:
            given[name] = Parameter(name, value=[float(number) for number in override.value])
    descriptor = ParameterDescriptor(description=description, read_only=read_only)
    if bounds:
        descriptor.floating_point_range = [FloatingPointRange(from_value=bounds[0], to_value=bounds[1])]
    return node.declare_parameter(name, default, descriptor).value
