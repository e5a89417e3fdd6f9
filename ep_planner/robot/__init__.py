"""The robot model: its description, kinematics, inverse dynamics, collision bodies and self-collision pairs.
It imports `collision` and `geometry`."""
