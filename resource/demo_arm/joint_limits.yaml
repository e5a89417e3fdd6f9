# MoveIt's joint_limits.yaml format, in rad/s, rad/s² and rad/s³.
joint_limits:
  shoulder_pan:
    has_velocity_limits: true
    max_velocity: 3.0
    has_acceleration_limits: true
    max_acceleration: 6.0
    has_jerk_limits: true
    max_jerk: 60.0
  shoulder_lift:
    has_velocity_limits: true
    max_velocity: 3.0
    has_acceleration_limits: true
    max_acceleration: 6.0
    has_jerk_limits: true
    max_jerk: 60.0
  elbow:
    has_velocity_limits: true
    max_velocity: 3.0
    has_acceleration_limits: true
    max_acceleration: 6.0
    has_jerk_limits: true
    max_jerk: 60.0
  wrist_1:
    has_velocity_limits: true
    max_velocity: 3.2
    has_acceleration_limits: true
    max_acceleration: 10.0
    has_jerk_limits: true
    max_jerk: 100.0
  wrist_2:
    has_velocity_limits: true
    max_velocity: 3.2
    has_acceleration_limits: true
    max_acceleration: 10.0
    has_jerk_limits: true
    max_jerk: 100.0
  wrist_3:
    has_velocity_limits: true
    max_velocity: 3.2
    has_acceleration_limits: true
    max_acceleration: 10.0
    has_jerk_limits: true
    max_jerk: 100.0
