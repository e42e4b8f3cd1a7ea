"""Validation of manifests with no Kubernetes, for `pilotage check`, `plan` and `install --values`."""
