"""The real backup controller and BackupRunner, with a toy engine and a store in memory, on the simulated Kubernetes."""
