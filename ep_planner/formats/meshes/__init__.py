"""Collision mesh files: STL by trimesh, OBJ and COLLADA by Assimp. A file is read whole, or refused.
Those libraries pass over what they cannot read, so each format's module checks the content first."""

from ep_planner.formats.meshes.loading import load_mesh as load_mesh
