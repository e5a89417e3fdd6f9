# The demo alone. It executes at full speed, which is for a simulated arm only: start from planner.yaml for a real one.
/**/ep_planner:
  ros__parameters:
    group: arm
    tool_link: tool0
    execute: true
    max_speed_scale: 1.0
    joint_state_timeout: 2.0  # a busy desktop may stall the simulated arm
    replan_time: 0.5          # and the planner
    reaction_time: 0.2
    time_limit: 10.0
    resume: true
    obstacles:
      required: true

/**/simulated_arm:
  ros__parameters:
    joints: [shoulder_pan, shoulder_lift, elbow, wrist_1, wrist_2, wrist_3]
    rate: 100.0
    initial_positions: [-1.0, 0.5, 1.4, -0.33, -1.57, 0.0]
