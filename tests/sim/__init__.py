"""A deterministic simulation of MySQL pilots: the real decisions, on simulated servers and networks.

`schedule.run(seed)` plays one schedule. `python -m tests.sim --help` describes the long run.
"""
