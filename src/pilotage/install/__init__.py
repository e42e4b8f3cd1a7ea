"""Installing Pilotage: its Kubernetes objects, its container image, and the files generated from both."""
