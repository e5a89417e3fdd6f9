# A moveit_msgs/PlanningScene: a wall across the direct way of request.yaml.
world:
  collision_objects:
    - id: wall
      header: {frame_id: base_link}
      primitives: [{type: box, dimensions: [0.5, 0.04, 0.45]}]
      primitive_poses: [{position: {x: 0.65, y: 0.0, z: 0.225}, orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}}]
