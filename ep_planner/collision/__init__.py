"""Shapes, the planning scene, bounding-volume trees, and distances between solids.
It imports `geometry`, and knows nothing of joints."""
