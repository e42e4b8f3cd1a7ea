"""The real plan_backups and backup_runners, with a toy engine and a store in memory, on the simulated Kubernetes."""
