"""`pilotage uninstall`."""

from pilotage.cli import engines
from pilotage.cli.output import show
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal
from pilotage.install import objects, setup


@verb
async def uninstall(session: Session) -> None:
    """Remove the operator. The CRDs stay, and databases run on."""
    home = await setup.home(session.kube)
    namespace = session.given_namespace or home or objects.NAMESPACE
    if home not in ("", namespace):
        raise Refusal(f"Pilotage is installed in {home}, not in {namespace}.")
    running = await setup.uninstall(session.kube, namespace, engines.DEFINITIONS)
    if session.output:
        show({"namespace": namespace, "clusters": running}, session.output)
    elif not home:
        print("The operator is not installed.")
    else:
        rest = f" Clusters that run on: {running}. Changing or deleting one needs the operator." * bool(
            running
        )
        print(f"The operator is removed, and the CRDs stay.{rest}")
