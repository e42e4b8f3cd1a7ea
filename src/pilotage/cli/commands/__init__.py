"""One module for each verb or group of verbs. `main` imports them by name."""
