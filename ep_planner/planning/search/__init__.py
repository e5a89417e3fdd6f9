"""Which goals, sections and seeds the pipeline is given, in which order. None of it reads the clock, so results repeat.

It imports the pipeline and all below it.
"""
