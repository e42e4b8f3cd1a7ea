"""Properties of the division of replicas among sites."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pilotage.api.federation import Scheduling, Share
from pilotage.federation.planner import plan

SITES = list("abcde")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)
small = st.integers(0, 8)
shares = st.builds(
    lambda weight, least, more: Share(
        weight=weight, min_replicas=least, max_replicas=more and least + more - 1
    ),
    small,
    st.integers(0, 3),
    st.none() | st.integers(1, 8),
)
schedulings = st.builds(
    Scheduling,
    total_replicas=st.integers(0, 40),
    rebalance=st.booleans(),
    sites=st.dictionaries(st.sampled_from([*SITES, "*", "elsewhere"]), shares),
)
counts = st.dictionaries(st.sampled_from(SITES), small)


def share(scheduling, site):
    return scheduling.sites.get(site) or scheduling.sites.get("*") or Share(weight=0, max_replicas=0)


def most(scheduling, capacity, site):
    return min(
        bound for bound in (share(scheduling, site).max_replicas, capacity.get(site), 99) if bound is not None
    )


@pytest.mark.parametrize(
    ("total", "current", "expected"), [(4, {}, [1, 1, 2]), (6, dict.fromkeys("abc", 3), [2, 2, 2])]
)
def test_equal_sites_get_equal_shares(total, current, expected):
    found = plan(Scheduling(total_replicas=total, sites={"*": Share()}), "web", list("abc"), current)
    assert sorted(found.replicas.values()) == expected


def test_ties_do_not_always_go_to_the_same_site():
    one = Scheduling(total_replicas=1, sites={"*": Share()})
    assert {max((found := plan(one, f"r{n}", SITES).replicas), key=found.get) for n in range(60)} == set(
        SITES
    )


@seeded
@given(schedulings, counts, counts)
def test_a_plan_keeps_every_bound_and_falls_short_only_where_all_are_reached(scheduling, current, capacity):
    replicas, shortfall = plan(scheduling, "web", SITES, current, capacity)
    least = {
        site: min(share(scheduling, site).min_replicas, most(scheduling, capacity, site)) for site in SITES
    }
    assert (list(replicas), sum(replicas.values()) + shortfall) == (SITES, scheduling.total_replicas)
    assert all(0 <= replicas[site] <= most(scheduling, capacity, site) for site in SITES)
    assert sum(min(replicas[site], least[site]) for site in SITES) == min(
        scheduling.total_replicas, sum(least.values())
    )
    for site in SITES:
        if not share(scheduling, site).weight:
            assert replicas[site] <= max(least[site], 0 if scheduling.rebalance else current.get(site, 0))
        elif shortfall:
            assert replicas[site] == most(scheduling, capacity, site)


@seeded
@given(schedulings, counts, counts)
def test_a_larger_total_takes_a_replica_from_no_site(scheduling, current, capacity):
    larger = replace(scheduling, total_replicas=scheduling.total_replicas + 1)
    before, after = (
        plan(variant, "web", SITES, current, capacity).replicas for variant in (scheduling, larger)
    )
    assert all(before[site] <= after[site] for site in SITES)


@seeded
@given(schedulings, counts, counts, st.permutations(SITES))
def test_a_plan_is_at_rest_whatever_the_order_of_the_sites(scheduling, current, capacity, order):
    found = plan(scheduling, "web", SITES, current, capacity)
    assert plan(scheduling, "web", order, found.replicas, capacity) == found


@seeded
@given(counts, st.integers(0, 60), st.lists(st.integers(1, 8), min_size=5, max_size=5))
def test_without_rebalance_no_replica_moves(current, total, weights):
    sites = {site: Share(weight=weight) for site, weight in zip(SITES, weights, strict=True)}
    replicas = plan(Scheduling(total_replicas=total, sites=sites), "web", SITES, current).replicas
    assert sum(abs(replicas[site] - current.get(site, 0)) for site in SITES) == abs(
        total - sum(current.values())
    )


@seeded
@given(st.integers(0, 200), st.lists(st.integers(1, 50), min_size=5, max_size=5), counts)
def test_with_rebalance_it_is_websters_apportionment(total, weights, current):
    """No site has a better claim to one more than another has to its last."""
    weight = dict(zip(SITES, weights, strict=True))
    sites = {site: Share(weight=value) for site, value in weight.items()}
    held = plan(Scheduling(total_replicas=total, rebalance=True, sites=sites), "web", SITES, current).replicas
    for one in SITES:
        assert all(
            weight[one] * (2 * held[b] - 1) <= weight[b] * (2 * held[one] + 1) for b in SITES if held[b]
        )
