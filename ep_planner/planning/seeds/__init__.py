"""Where an optimisation begins: the geodesic, a sampled path or an earlier trajectory; and curves in closed form.

It imports the problem, the costs, inverse kinematics and timing.
"""
