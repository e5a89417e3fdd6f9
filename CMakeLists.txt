cmake_minimum_required(VERSION 3.20)
project(ep_planner)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)

set(message_packages action_msgs builtin_interfaces geometry_msgs sensor_msgs shape_msgs std_msgs trajectory_msgs)
foreach(package ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME}
  action/Move.action
  msg/Obstacle.msg
  msg/ObstacleArray.msg
  msg/PoseConstraint.msg
  msg/Shape.msg
  msg/Status.msg
  msg/Target.msg
  DEPENDENCIES ${message_packages}
)

# rosidl exports numpy's include folder, which CMake refuses when it is inside the sources, as .venv is.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# rosidl has already claimed the Python package of this name, so ament_python_install_package would clash with it.
# Our modules join the generated ones instead. CMake skips a file whose timestamp is within a second of the installed
# one's, so rosidl's empty __init__.py is removed first.
ament_get_python_install_dir(python_dir)
install(CODE "file(REMOVE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${python_dir}/${PROJECT_NAME}/__init__.py\")")
install(DIRECTORY ${PROJECT_NAME} DESTINATION ${python_dir} PATTERN __pycache__ EXCLUDE)

install(PROGRAMS scripts/demo scripts/planner scripts/simulated_arm DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/ep-planner DESTINATION bin)
install(DIRECTORY config launch resource DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
