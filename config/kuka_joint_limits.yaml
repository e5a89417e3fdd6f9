# Ranges and velocities come from the URDF. No six-axis arm of kuka_robot_descriptions has a lower acceleration than
# these, and most allow far more: copy your model's from its support package.
# Those give no jerks: these reach full acceleration in 50 ms.
joint_limits:
  joint_1: {has_acceleration_limits: true, max_acceleration: 1.0, has_jerk_limits: true, max_jerk: 20.0}
  joint_2: {has_acceleration_limits: true, max_acceleration: 0.45, has_jerk_limits: true, max_jerk: 9.0}
  joint_3: {has_acceleration_limits: true, max_acceleration: 0.35, has_jerk_limits: true, max_jerk: 7.0}
  joint_4: {has_acceleration_limits: true, max_acceleration: 0.55, has_jerk_limits: true, max_jerk: 11.0}
  joint_5: {has_acceleration_limits: true, max_acceleration: 0.55, has_jerk_limits: true, max_jerk: 11.0}
  joint_6: {has_acceleration_limits: true, max_acceleration: 0.95, has_jerk_limits: true, max_jerk: 19.0}
