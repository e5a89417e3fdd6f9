# Where a frame fixed to a link must be.

string link                     # or an attached object; empty for the goal's tool_link
geometry_msgs/Pose offset       # the constrained frame, in the link's frame
geometry_msgs/PoseStamped pose  # where it must be, in a link or TF frame as at the stamp, or in an obstacle

# Plus or minus, along and about the axes of pose. Infinity leaves an axis free.
float64[3] position_tolerance [0.0001, 0.0001, 0.0001]  # m
float64[3] orientation_tolerance [0.001, 0.001, 0.001]  # rad

# How the orientation error is split into three angles, as in moveit_msgs/OrientationConstraint.
uint8 XYZ_EULER_ANGLES=0
uint8 ROTATION_VECTOR=1
uint8 parameterization
