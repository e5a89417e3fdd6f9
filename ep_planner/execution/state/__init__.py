"""The measured state of the robot: joint positions, and the offset of the clock that stamps them.

It may import nothing else of `execution`.
"""
