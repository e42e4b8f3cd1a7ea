"""The real clerk and archivists, with a toy engine and a store in memory, on the simulated Kubernetes."""
