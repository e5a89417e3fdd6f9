# Ranges and velocities come from the URDF. Yaskawa's packages give no accelerations or jerks.
# These are this project's cautious choice: ask Yaskawa for your model's.
joint_limits:
  joint_1: {has_acceleration_limits: true, max_acceleration: 0.5, has_jerk_limits: true, max_jerk: 10.0}
  joint_2: {has_acceleration_limits: true, max_acceleration: 0.5, has_jerk_limits: true, max_jerk: 10.0}
  joint_3: {has_acceleration_limits: true, max_acceleration: 0.5, has_jerk_limits: true, max_jerk: 10.0}
  joint_4: {has_acceleration_limits: true, max_acceleration: 0.5, has_jerk_limits: true, max_jerk: 10.0}
  joint_5: {has_acceleration_limits: true, max_acceleration: 0.5, has_jerk_limits: true, max_jerk: 10.0}
  joint_6: {has_acceleration_limits: true, max_acceleration: 0.5, has_jerk_limits: true, max_jerk: 10.0}
