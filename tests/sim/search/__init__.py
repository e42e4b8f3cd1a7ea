"""The search engine on the simulated Kubernetes: its real operator and pilots, and simulated servers.

Left out: security, plugins, snapshots, files, and partitions between servers. A node that runs reaches every other.
"""
