"""Cloning a server, following a source outside the cluster, and slowing commits for replicas that lag."""
