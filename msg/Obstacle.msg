# A change to one obstacle. An obstacle that the node refuses stops all motion until its id is added again or removed.
# Each operation reads the header, the id and the fields in its brackets. Setting another is refused.

uint8 ADD=0         # add it, replacing any loose one of this id (every field)
uint8 REMOVE=1      # remove it, attached or not; only the id is read
uint8 APPEND=2      # add these shapes to it; it keeps its own pose (shapes, pose, lifetime)
uint8 MOVE=3        # give it this pose, and keep its shapes (pose, twist, lifetime)
uint8 ATTACH=4      # carry it on the link that header.frame_id names (shapes, pose, inertia, touch_*).
                    # With no shapes and no pose, the obstacle of this id is picked up where it stands.
uint8 DETACH=5      # leave it where it is, as an obstacle (lifetime, touch_links)
uint8 REMOVE_ALL=6  # remove all but the attached ones; nothing else is read

# The frame of pose (empty for the robot's root), and when it was observed (zero for now).
# A link or a TF frame that moves is taken where it was at that time.
std_msgs/Header header
string id
uint8 operation

Shape[] shapes
geometry_msgs/Pose pose

# It is removed this long after the node last received it, but not while a source is silent. Zero keeps it.
builtin_interfaces/Duration lifetime

# Links that may touch it, such as the base that stands on a table, or the fingers that hold it.
string[] touch_links

# The velocity of its origin and its angular velocity, both along the axes of header.frame_id.
# With none given, they are estimated from its successive poses.
geometry_msgs/Twist twist

float64 padding                # m of further clearance from this obstacle
geometry_msgs/Inertia inertia  # in its own frame, for when it is carried

# Ids that it may touch when it is carried, such as the table that it is lifted from.
string[] touch_obstacles
