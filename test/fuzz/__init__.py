"""The certificate against Pinocchio and coal, on random robots, scenes and motions. It uses only the public API.

The truth is sampled, so it is never below the real least distance nor above a real peak: a violation is real. Each
threshold is put just on the wrong side of the truth, where the planner must refuse, and then well on the right side,
where a refusal is counted as needless. From the folder above, `python -m fuzz SEED COUNT` runs it.
"""
