# What the node is doing, and how its last goal ended. Published on every change, and kept for late subscribers.

uint8 STARTING=0   # waiting for the robot's description, or compiling
uint8 READY=1
uint8 PLANNING=2
uint8 EXECUTING=3
uint8 BRAKING=4
uint8 PAUSED=5     # stopped for an obstacle, and waiting to resume

std_msgs/Header header
uint8 state

# Why a goal could not be executed now, such as missing joint states. Empty when nothing stands in the way.
string[] problems

# The number of obstacles that the node knows of.
uint32 obstacle_count

# How many goals have ended, from the action and the topics alike. The fields below describe the last of them.
uint32 goals_ended
uint16 code            # one of the codes of Move's result; zero before the first goal
string message
float64 planning_time  # s
float64 duration       # s; NaN with no plan
float64 clearance      # m, proven; NaN with no plan
