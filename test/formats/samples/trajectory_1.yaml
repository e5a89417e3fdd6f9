# trajectory_msgs/msg/JointTrajectory
# ep_planner: {"version": 1, "clearance": 0.01, "caveats": ["a caveat"], "goal_index": 0, "segments": [[0.0, 1.0]], "points": "5a1cac7ec396a631"}
header:
  stamp: {sec: 0, nanosec: 0}
  frame_id: ''
joint_names: [a]
points:
- positions: [0.0]
  velocities: [0.0]
  accelerations: [0.0]
  effort: []
  time_from_start: {sec: 0, nanosec: 0}
- positions: [1.0]
  velocities: [0.0]
  accelerations: [0.0]
  effort: []
  time_from_start: {sec: 1, nanosec: 0}
