"""Certified, nearly time-optimal trajectories for any URDF, by Euler-Poincaré reduction."""
