"""What steers the optimisers: one file a term, each with its data and a kernel `add_..._terms` of a potential's shape.

It works on spheres and proves nothing. It imports the problem, and nothing that searches.
"""
