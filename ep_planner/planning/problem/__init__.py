"""A request in numbers: the robot as prepared once, the problem, and its sections from stop to stop.

It imports the model, the constraints and the certificate, and nothing that searches.
"""
