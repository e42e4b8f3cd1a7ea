"""A search pilot's orders. All but its setup follow from the spec and the record."""

from pilotage.api import search
from pilotage.cluster.view import Member
from pilotage.engines.search import names
from pilotage.engines.search.operator import backup
from pilotage.engines.search.operator.state import State, orders
from pilotage.engines.search.orders import Account, Orders, Steering

NO_ZONE = "none"  # With awareness on, a node without the attribute would get no shard.


def orders_for(state: State, member: Member) -> Orders:
    old, group = orders(member), state.group(member)
    setup = old.setup if member.pilot or not group else group.setup
    return Orders(
        flavour=state.flavour.name,
        setup=setup,
        zone=(member.node.metadata.labels.zone or NO_ZONE) if member.node else old.zone,
        uuid=state.memory.uuid,
        bootstrap=state.memory.bootstrap if member.name in state.memory.bootstrap else (),
        seeds=state.seeds,
        steering=state.memory.steering if search.votes(setup.roles) else Steering(),
        accounts=_accounts(state),
        remotes=state.view.cluster.spec.remote_clusters if search.votes(setup.roles) else (),
        stores=backup.locked(state),
        restoring=bool(state.view.restore),
        restore=backup.restore(state) if state.view.restore and search.votes(setup.roles) else None,
    )


def _accounts(state: State) -> tuple[Account, ...]:
    view, base = state.view, state.base
    users = (
        Account(name=user.name, secret=view.secret(user.secret(base)), grants=user.grants, roles=user.roles)
        for user in view.cluster.spec.users
    )
    return Account(name=names.ADMIN, secret=view.secret(names.admin_secret(base))), *users
