"""The trajectory type and the controller's quintic: sampling, bounds, splicing, braking and time scaling.

It knows nothing of robots or scenes, and imports only `geometry`.
"""
