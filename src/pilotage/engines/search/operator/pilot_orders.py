"""Builds a search pilot's orders from the spec and the record."""

from pilotage.api import search
from pilotage.cluster.view import Member
from pilotage.engines.search import names
from pilotage.engines.search.operator import backup, recovery
from pilotage.engines.search.operator.overrides import Overrides
from pilotage.engines.search.operator.state import State, orders
from pilotage.engines.search.orders import Account, Orders, Steering

NO_ZONE = "none"  # With awareness on, a node without the attribute would get no shard.


def orders_for(state: State, member: Member) -> Orders:
    """Return a member's orders. An existing Pilot keeps its setup, which only `rollout` changes."""
    old = orders(member)
    pool_plan = state.pool_plan(member)
    setup = old.setup if member.pilot or not pool_plan else pool_plan.setup
    turn, spec = state.record.turn, state.view.cluster.spec
    return Orders(
        flavour=state.flavour.name,
        setup=setup,
        restart=bool(turn and turn.in_pod and turn.member == member.name),
        overrides=Overrides(state).wanted if search.votes(setup.roles) else {},
        zone=(member.node.metadata.labels.zone or NO_ZONE) if member.node else old.zone,
        uuid=state.record.uuid,
        bootstrap=state.record.bootstrap if member.name in state.record.bootstrap else (),
        seeds=state.seeds,
        steering=state.record.steering if search.votes(setup.roles) else Steering(),
        accounts=_accounts(state),
        role_mappings=spec.role_mappings if search.votes(setup.roles) else (),
        security_config=spec.security_config if search.votes(setup.roles) else {},
        secure_settings=spec.secure_settings,
        reform=recovery.order(state, member),
        remotes=spec.remote_clusters if search.votes(setup.roles) else (),
        stores=backup.stores_needing_keys(state),
        restoring=bool(state.view.restore),
        restore=backup.restore_order(state) if state.view.restore and search.votes(setup.roles) else None,
    )


def _accounts(state: State) -> tuple[Account, ...]:
    view, base = state.view, state.base
    users = (
        Account(name=user.name, secret=view.secret(user.secret(base)), grants=user.grants, roles=user.roles)
        for user in view.cluster.spec.users
    )
    return Account(name=names.ADMIN, secret=view.secret(names.admin_secret(base))), *users
