"""The parts of `pilotage restore`."""
