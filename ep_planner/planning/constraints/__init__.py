"""Goals and path constraints in numbers: ranges of joints, and constraints on the poses of frames.

It imports the request and the model.
"""
