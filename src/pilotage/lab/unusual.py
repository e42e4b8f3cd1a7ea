"""A lab with what only some clusters have: another DNS domain, and a CA as older installers made them."""

import os

from pilotage.errors import Refusal
from pilotage.lab import layout

CHOICE = "PILOTAGE_LAB_UNUSUAL"
DOMAIN = "corp.example"


def record_choice() -> None:
    """Note in a new lab's files whether it is unusual, since later commands may lack the variable."""
    if os.environ.get(CHOICE):
        layout.UNUSUAL.touch()


def require_choice() -> None:
    """Refuse to use a usual lab if an unusual one was asked for, since tests would then prove nothing of it."""
    if os.environ.get(CHOICE) and not running():
        raise Refusal(f"The running lab was started without {CHOICE}: take it down first.")


def running() -> bool:
    """Whether the running lab is unusual."""
    return layout.UNUSUAL.exists()


def domain() -> str:
    """Return the running lab's DNS domain."""
    return DOMAIN if running() else "cluster.local"
