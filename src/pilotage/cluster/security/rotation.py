"""The next step in renewing passwords, the certificate or the CA. It runs beside an engine's own work.

A CA is replaced in three passes: all trust both; the new one issues; all forget the old one.
Invariant: a pass begins only once every member's server has taken up the one before, so no member ever
shows a certificate that another does not trust. The Secrets say how far it is, so it ends without its operation too.
"""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from pilotage.api import times, units
from pilotage.api.operation import DatabaseOperation, Rotate
from pilotage.api.schema import Json
from pilotage.cluster.actions import Action, Outcome, Step, UpdateOperation, first
from pilotage.cluster.engine import Blueprint, Credential
from pilotage.cluster.naming import Naming
from pilotage.cluster.plan import operations, pools
from pilotage.cluster.security import identity, pki, rotation_state
from pilotage.cluster.security.identity import NEXT_CERTIFICATE, PREVIOUS, SEED
from pilotage.cluster.security.rotation_state import Mark
from pilotage.cluster.view import Member, View
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Done, Wait
from pilotage.kube import kinds, secrets


class ReadSharedTrust(Action, frozen=True):
    """Before an operation begins, since it takes only what is new there."""


class RenewCertificate(Action, frozen=True):
    pass


class Remark(Action, frozen=True):
    """Change a Secret's mark, and with it what the subclass says."""

    secret: str
    mark: Mark


class RenewPassword(Remark, frozen=True):
    pass


class DropOldPassword(Remark, frozen=True):
    pass


class TrustNewAuthority(Remark, frozen=True):
    pass


class AwaitClients(Remark, frozen=True):
    pass


class SwitchAuthority(Remark, frozen=True):
    pass


class DropOldAuthority(Remark, frozen=True):
    pass


OVERLAP = "Overlap"
_NEW = "new"  # In an intent.


def told(outcome: Outcome, step: Step) -> Outcome:
    """What the cluster's status says. Time that is given to clients leaves it Healthy."""
    if not step or not isinstance(outcome, Done) or isinstance(step, UpdateOperation | ReadSharedTrust):
        return outcome
    if step.reason == OVERLAP:
        return Done(f"{outcome.remark} {step.message}".strip())
    return Wait(step.reason, step.message)


class Rotation:
    """`outcome` is the cluster's own, and `blocked` says why some Secret could not be brought up to date."""

    def __init__(
        self,
        view: View[Any],
        blueprint: Blueprint,
        naming: Naming,
        operation: DatabaseOperation | None,
        outcome: Outcome,
        blocked: Wait | None,
        now: datetime,
    ) -> None:
        self.view, self.blueprint, self._naming, self._now = view, blueprint, naming, now
        self.operation, self._outcome, self._blocked = operation, outcome, blocked
        own = self._secret(naming.identity_secret)
        self._trust, self._mark = secrets.values(own), rotation_state.read(own)
        self._tls = secrets.values(self._secret(naming.tls_secret))

    def next_step(self) -> Step:
        operation = self.operation
        steps = [self._asked(operation, operation.spec.rotate)] if operation and operation.spec.rotate else []
        steps += [*self._old_passwords(), self._authority(), self._laggard(strict=False)]
        return first(steps)

    def wake(self) -> datetime:
        secrets_ = (self._naming.identity_secret, *(each.secret for each in self.blueprint.credentials))
        ends = (
            times.parse(until)
            for name in secrets_
            if (until := rotation_state.read(self._secret(name)).until)
        )
        return min([pki.due(self._tls["tls.crt"]), *(each for each in ends if each > self._now)])

    def begin(self, new: Collection[str] | None = None) -> UpdateOperation:
        """`new` names the Secrets for which the trustSecret has something new, if the cluster shares its trust."""
        operation = self.operation
        assert operation and operation.spec.rotate
        spec, intent = operation.spec.rotate, {"certificate": digest(self._tls["tls.crt"])}
        intent |= {} if new is None else {_NEW: " ".join(sorted(new))}
        chosen, authority = self._chosen(spec, intent)
        if new is not None and not (chosen or authority):
            lacking = ["ca.crt and ca.key"] * spec.authority + [SEED] * spec.of_passwords
            return operations.fail(operation, unchanged(self.view, ", or a new ".join(lacking)))
        return operations.begin(operation, f"Renewing {_what(spec, chosen, authority)}.", intent)

    def _chosen(self, spec: Rotate, intent: dict[str, str]) -> tuple[list[Credential], bool]:
        """The passwords to renew, and whether the CA is renewed."""

        def new(secret: str) -> bool:
            return _NEW not in intent or secret in intent[_NEW].split()

        chosen = [
            each
            for each in self.blueprint.credentials
            if spec.of_passwords and not each.source and (each.username in spec.users or not spec.users)
        ]
        return [each for each in chosen if new(each.secret)], spec.authority and new(
            self._naming.identity_secret
        )

    def _secret(self, name: str) -> Json | None:
        return self.view.objects.get((kinds.SECRET, name))

    def _asked(self, operation: DatabaseOperation, spec: Rotate) -> Step:
        mark = Mark(by=operation.metadata.uid, overlap=units.period(spec.overlap).total_seconds())
        if not (intent := operation.status.intent):
            if refusal := self._refusal(spec):
                return operations.fail(operation, refusal)
            if SEED in self._trust and (spec.of_passwords or spec.authority):
                return ReadSharedTrust("Reading the trustSecret.")
            return self.begin()
        chosen, authority = self._chosen(spec, intent)
        steps = [self._password(each, mark) for each in chosen]
        if spec.certificates and intent["certificate"] == digest(self._tls["tls.crt"]):
            steps.append(RenewCertificate("Renewing the members' certificate, as was asked."))
        # One that is only trusted has issued nothing, and may be put aside.
        if authority and self._mark.by != mark.by and PREVIOUS not in self._trust:
            steps.append(self._begin(mark, "as was asked"))
        if isinstance(action := first(steps), Action):
            return action
        if authority or spec.certificates:
            steps += [self._authority() if authority else None, self._laggard(strict=True)]
        if chosen:
            steps += [*self._old_passwords(), self._unsettled()]
        return first(steps) or operations.succeed(
            operation, f"Renewed {_what(spec, chosen, authority)}.{self._left_out(spec)}"
        )

    def _refusal(self, spec: Rotate) -> str:
        known = {each.username: each for each in self.blueprint.credentials}
        for name in spec.users:
            if name not in known:
                return f"{self.view.name} has no user {name!r}, only {', '.join(known)}."
            if source := known[name].source:
                return f"The password of {name!r} comes from the Secret {source.name}: change it there."
        if spec.of_passwords and self.blueprint.accounts_from and SEED not in self._trust:
            return f"Its passwords are set by {self.blueprint.accounts_from}: change them there."
        return ""

    def _left_out(self, spec: Rotate) -> str:
        given = [each.username for each in self.blueprint.credentials if each.source]
        said = spec.of_passwords and given and not spec.users
        return f" Left as they are, since they come from your Secrets: {', '.join(given)}." if said else ""

    def _password(self, credential: Credential, mark: Mark) -> Step:
        secret = self._secret(credential.secret)
        if not secret or rotation_state.read(secret).by == mark.by:
            return None
        # The pilots keep one earlier password of their own, so the present one must be in force.
        # Where another cluster sets it, the new one may be all that can settle this one.
        if credential.internal and not self.blueprint.accounts_from and (wait := self._unsettled()):
            return wait
        if self.blueprint.two_passwords and mark.overlap:
            mark = self._overlapping(mark)
        return RenewPassword(f"Giving {credential.username!r} a new password.", credential.secret, mark)

    def _old_passwords(self) -> Iterator[Action | Wait]:
        for each in self.blueprint.credentials:
            mark = rotation_state.read(self._secret(each.secret))
            if mark.until and self._now < times.parse(mark.until):
                yield Wait(
                    OVERLAP,
                    f"The old passwords work until {mark.until}: have clients read their Secrets again.",
                )
            elif mark.until:
                message = f"The old password of {each.username!r} is dropped."
                yield DropOldPassword(message, each.secret, replace(mark, until=""))

    def _unsettled(self) -> Wait | None:
        outcome = self._outcome
        return self._blocked or (None if isinstance(outcome, Done) else Wait(outcome.reason, outcome.message))

    def _authority(self) -> Step:
        mark, name, shared = self._mark, self._naming.identity_secret, SEED in self._trust
        trusting = NEXT_CERTIFICATE in self._trust
        if not trusting and PREVIOUS not in self._trust:
            left = pki.expires(self._trust["ca.crt"]) - self._now
            if shared or left > pki.AUTHORITY_LIFE / 5:
                return None
            return self._begin(Mark(overlap=max(0, left.total_seconds() // 2)), "as the present one is old")
        if wait := self._blocked or self._laggard(strict=True):
            return wait
        # Clusters that share a CA need the time in both passes, to keep in step with each other.
        if mark.overlap and (trusting or shared):
            if not mark.until:
                message = "Every member trusts both CAs, and so does every client's Secret."
                return AwaitClients(message, name, self._overlapping(mark))
            if self._now < times.parse(mark.until):
                change = "The servers go over to the new CA" if trusting else "The old CA is forgotten"
                return Wait(OVERLAP, f"{change} at {mark.until}: have clients read ca.crt again by then.")
        if trusting:
            return SwitchAuthority(
                "The new CA issues the members' certificate.", name, replace(mark, until="")
            )
        return DropOldAuthority("The old CA is no longer trusted.", name, replace(mark, until=""))

    def _begin(self, mark: Mark, why: str) -> Action:
        return TrustNewAuthority(
            f"Adding a new CA beside the old, {why}.", self._naming.identity_secret, mark
        )

    def _overlapping(self, mark: Mark) -> Mark:
        return replace(mark, until=times.text(self._now + timedelta(seconds=mark.overlap)))

    def _laggard(self, strict: bool) -> Wait | None:
        """Strictly, silence counts too. A pod that is made later reads the present certificates."""
        # The cache may have brought a step whose reply was lost after this pass had kept the certificates.
        if self._tls["ca.crt"] != identity.trusted(self._secret(self._naming.identity_secret) or {}):
            return Wait("CertificatesPending", "Waiting for the members' certificate to follow the CA.")
        revision = self.view.secret(self._naming.tls_secret).revision
        for member in self.view.members.values():
            taken = member.report.tls if member.report else ""
            if member.pod and taken != revision and (taken or strict):
                return _awaiting(member)
        return None


def _awaiting(member: Member) -> Wait:
    message = f"Waiting for {member.name} to take up the new certificates."
    if not member.ready:
        return Wait("CertificatesPending", f"{message} {pools.trouble(member).message}")
    return Wait("CertificatesPending", f"{message} If that lasts, use `pilotage restart`.")


def unchanged(view: View[Any], what: str) -> str:
    return f"It shares its trust: first put a new {what} in the Secret {view.cluster.spec.trust_secret}."


def _what(spec: Rotate, chosen: list[Credential], authority: bool) -> str:
    parts = [f"the passwords of {', '.join(each.username for each in chosen)}"] * bool(chosen)
    return " and ".join(parts + ["the CA"] * authority + ["the certificate"] * spec.certificates)
