"""The parts of `pilotage report`."""
