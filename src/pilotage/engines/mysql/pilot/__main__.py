from pilotage.engines.mysql.pilot.member import MySQLMember
from pilotage.pilot.run import main

main(MySQLMember)
