"""Commanding a trajectory controller, tracking its progress, and a simulation of one.

Of `execution`, it may import `state`, `curve` and `settings`.
"""
