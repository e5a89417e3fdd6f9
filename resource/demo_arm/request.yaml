# A moveit_msgs/MotionPlanRequest: from the demo arm's home to the other side of the wall in scene.yaml.
group_name: arm
start_state:
  joint_state:
    name: [shoulder_pan, shoulder_lift, elbow, wrist_1, wrist_2, wrist_3]
    position: [-1.0, 0.5, 1.4, -0.33, -1.57, 0.0]
goal_constraints:
  - joint_constraints:
      - {joint_name: shoulder_pan, position: 0.55}
      - {joint_name: wrist_3, position: 0.8}
