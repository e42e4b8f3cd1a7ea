"""The part of `pilotage import` that runs in the primary's pod, and loads a SQL dump."""
