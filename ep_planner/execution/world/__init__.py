"""The world model: obstacles, attached objects, their frames and their predicted motion.

Of `execution`, it may import `state` and `settings`.
"""
