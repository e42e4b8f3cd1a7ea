"""What the operator would do with a spec, found by running its reconciler on a copy of the cluster in memory."""
