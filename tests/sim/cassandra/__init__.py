"""Cassandra in the simulated Kubernetes: the real operator and the real pilots, over simulated servers."""
