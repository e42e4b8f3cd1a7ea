"""`pilotage restore --only`: copying some tables from a restored cluster into one that is in use."""
