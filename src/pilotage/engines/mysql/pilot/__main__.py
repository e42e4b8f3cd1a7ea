"""The command of a MySQL pod's container."""

from pilotage.engines.mysql.pilot.member import MySQLMember
from pilotage.pilot.run import main

main(MySQLMember)
