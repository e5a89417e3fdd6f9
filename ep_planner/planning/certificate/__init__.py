"""The certificate: proofs of limits, clearance, torques and tool constraints, and the caveats of what they leave out.

It imports the model and the pose constraints, and nothing that searches.
"""
