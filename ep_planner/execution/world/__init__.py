"""What is known of the robot's surroundings: obstacles, attached objects, their frames and their predicted motion.

Of `execution`, it may import `state` and `settings`.
"""
