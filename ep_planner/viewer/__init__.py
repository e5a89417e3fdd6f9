"""The 3D viewer in the browser. Only it imports viser, which is an optional extra."""
