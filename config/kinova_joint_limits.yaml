# Ranges and velocities come from the URDF. The accelerations are those of Kinova's MoveIt configuration.
# That gives no jerks: these reach full acceleration in 50 ms.
joint_limits:
  joint_1: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
  joint_2: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
  joint_3: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
  joint_4: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
  joint_5: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
  joint_6: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
  joint_7: {has_acceleration_limits: true, max_acceleration: 8.6, has_jerk_limits: true, max_jerk: 172.0}
