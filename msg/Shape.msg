# One solid of an obstacle. It is centred on its own frame, with its axis along z.
# The first four types and their dimensions are those of shape_msgs/SolidPrimitive.

uint8 BOX=1        # dimensions: full widths along x, y, z
uint8 SPHERE=2     # dimensions: radius
uint8 CYLINDER=3   # dimensions: height, radius
uint8 CONE=4       # dimensions: height, radius; the tip points along +z
uint8 CAPSULE=10   # dimensions: distance between the centres of the caps, radius
uint8 PLANE=11     # no dimensions: the xy plane, of no thickness; the robot stays on the side where it is
uint8 MESH=12      # no dimensions, or the scale along x, y, z

uint8 type
float64[] dimensions     # m
geometry_msgs/Pose pose  # in the obstacle's frame

# For MESH: either the triangles, or the package:// or file:// address of an STL, OBJ or DAE file.
shape_msgs/Mesh mesh
string mesh_resource
