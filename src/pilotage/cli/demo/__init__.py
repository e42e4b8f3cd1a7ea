"""The parts of `pilotage demo`."""
