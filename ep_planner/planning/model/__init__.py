"""What is prepared before a search: the collision model for a scene, its checker for a request, and a thread's scratch.

It imports only the request and the options.
"""
