"""The demo, and the client and child processes that it shares with the tests and benchmarks.

Of `ros`, it may import `visualization`, `convert` and `runtime`.
"""
