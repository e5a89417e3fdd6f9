# A MoveIt planning pipeline in which OMPL finds a path, and ep_planner takes it as a seed. See docs/moveit.md.
planning_plugins:
  - ompl_interface/OMPLPlanner
  - ep_planner/Planner
planner_node: ep_planner  # the node's name, within move_group's namespace unless it begins with a slash

request_adapters:
  - ep_planner/RefuseViaPoints
  - default_planning_request_adapters/ResolveConstraintFrames
  - default_planning_request_adapters/ValidateWorkspaceBounds
  - default_planning_request_adapters/CheckStartStateCollision

# Add no adapter that re-times or smooths: limits and clearance are proven for these very points and times.
response_adapters:
  - default_planning_response_adapters/ValidateSolution
  - default_planning_response_adapters/DisplayMotionPath
