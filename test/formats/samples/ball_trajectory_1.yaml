# In ep_planner's own format, since no ROS message can hold all of it
ep_planner: 1
trajectory:
  joint_names: [ball]
  factors: [so3]
  times: [0.0, 1.0]
  positions:
  - [0.0, 0.0, 0.0, 1.0]
  - [0.6, 0.0, 0.0, 0.8]
  velocities:
  - [0.0, 0.0, 0.0]
  - [0.0, 0.0, 0.0]
  accelerations:
  - [0.0, 0.0, 0.0]
  - [0.0, 0.0, 0.0]
end: true
