"""From a request to a certified trajectory. `plan.py` takes one request through, and `pipeline.py` is the method.

It imports `trajectory`, `robot`, `collision` and `reduction`; pyproject.toml gives the order of its own parts.
"""
