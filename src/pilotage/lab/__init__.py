"""The lab: real Kubernetes clusters in Linux namespaces on one machine, for the demo, tests and benchmarks."""
