from pilotage.engines.search.pilot.member import Member
from pilotage.pilot.run import main

main(Member)
