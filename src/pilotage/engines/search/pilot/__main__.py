"""The entry point of a search pod: runs its pilot."""

from pilotage.engines.search.pilot.member import SearchPilot
from pilotage.pilot.run import main

main(SearchPilot)
