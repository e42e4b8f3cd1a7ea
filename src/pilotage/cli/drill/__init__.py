"""The parts of `pilotage drill`."""
