"""The `pilotage` command. `main` finds the verb, and `engines` wires the engines in."""
