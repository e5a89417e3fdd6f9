"""Send the tool to a pose in any TF frame, pointing down unless told otherwise.

python3 send_pose_goal.py table 0.1 0.0 0.3 --ros-args -r __ns:=/ep_planner_demo
"""

import argparse
import math
import sys

import rclpy
from ep_planner.action import Move
from ep_planner.msg import PoseConstraint, Target
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from rclpy.action import ActionClient
from rclpy.utilities import remove_ros_args
from tf_transformations import quaternion_from_euler

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("frame")
parser.add_argument("xyz", type=float, nargs=3, help="m")
parser.add_argument("--rpy", type=float, nargs=3, default=(math.pi, 0.0, 0.0), help="rad, about the frame's axes")
arguments = parser.parse_args(remove_ros_args()[1:])

pose = PoseStamped()  # its zero stamp takes the frame where it is now
pose.header.frame_id = arguments.frame
pose.pose.position = Point(**dict(zip("xyz", arguments.xyz, strict=True)))
pose.pose.orientation = Quaternion(**dict(zip("xyzw", quaternion_from_euler(*arguments.rpy), strict=True)))
goal = Move.Goal(goals=[Target(poses=[PoseConstraint(pose=pose)])])  # for the node's tool_link

rclpy.init()
node = rclpy.create_node("send_pose_goal")
move = ActionClient(node, Move, "ep_planner/move")
if not move.wait_for_server(60.0):
    sys.exit("ep_planner/move was not found: start the planner, and check the namespace")
rclpy.spin_until_future_complete(node, accepted := move.send_goal_async(goal))
rclpy.spin_until_future_complete(node, ended := accepted.result().get_result_async())
result = ended.result().result
print(result.message)
rclpy.shutdown()
sys.exit(result.code != Move.Result.SUCCESS)
