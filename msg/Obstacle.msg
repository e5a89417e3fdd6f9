# A change to one obstacle. An obstacle that the node refuses stops all motion until its id is added again or removed.

uint8 ADD=0         # add it, replacing any obstacle of this id
uint8 REMOVE=1      # only the id is read
uint8 APPEND=2      # add these shapes to it (not supported yet)
uint8 MOVE=3        # change its pose and twist, and keep its shapes (not supported yet)
uint8 ATTACH=4      # carry it on the link that header.frame_id names (not supported yet)
uint8 DETACH=5      # leave it where it is (not supported yet)
uint8 REMOVE_ALL=6  # nothing else is read

# The frame of pose and twist (empty for the robot's root), and when they were observed (zero for now).
std_msgs/Header header
string id
uint8 operation

Shape[] shapes
geometry_msgs/Pose pose

# It is removed this long after the node last received it, but not while a source is silent. Zero keeps it.
builtin_interfaces/Duration lifetime

# Links that may touch it, such as the base that stands on a table.
string[] touch_links

# Not supported yet: anything but the default is refused.
geometry_msgs/Twist twist      # the velocity of its origin, and its angular velocity
float64 padding                # m of further clearance from this obstacle
geometry_msgs/Inertia inertia  # in its own frame, for when it is carried
string[] touch_obstacles       # ids that it may touch when it is carried
