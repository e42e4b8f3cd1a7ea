"""The parts of `pilotage diff`."""
