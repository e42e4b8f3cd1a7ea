"""Taking one measurement under today's operator and pilots, and then under the last release's."""

from tests.e2e.harness import kube, upgrade


def the_release(measure):
    """Call `measure` under each, with no earlier cluster still running, and return both results."""

    def alone(title):
        kube.until(kube.no_namespace_ending, "the last cluster to go")
        print(title)
        return measure()

    today = alone("Today")
    with upgrade.released_operator():
        return today, alone("The last release")
