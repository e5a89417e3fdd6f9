# A condition on the robot's configuration. All of its parts apply together.

string[] joint_names
float64[] positions  # rad or m

# One for each joint, or empty for 0.0001.
float64[] tolerances_below
float64[] tolerances_above

# Not supported yet: anything but the default is refused.
string named_state  # a group_state of the SRDF
PoseConstraint[] poses
bool straight       # the tool comes here in a straight line
