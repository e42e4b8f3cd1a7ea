"""Planning the rotation of a running cluster's passwords, certificate and CA.

The problem: members and clients each read their Secrets at their own pace. If the CA were swapped in one
write, the first member to load its new certificate would be rejected by all that still trust only the old CA.
So a CA is replaced in three stages: all trust both; the new one issues; all forget the old one.

Invariant: a stage begins only once every member's server has loaded the one before, so no member ever
presents a certificate that another does not trust.

Example: an operation replaces CA A with B, with an overlap of two minutes.

    Step               Identity Secret afterwards         Members then trust  And present a certificate from
    (before)           ca.crt: A                          A                   A
    TrustNewAuthority  ca.crt: A, next-ca.crt: B          A and B             A
        Wait until every pilot reports the new revision of the TLS Secret.
    AwaitClients       its mark has until: now + 2m       A and B             A
        Wait until then. Clients report nothing, so they are given time to read ca.crt again.
    SwitchAuthority    ca.crt: B, previous-ca.crt: A      A and B             B
        Wait for every pilot again.
    DropOldAuthority   ca.crt: B                          B                   B

A password takes one step, RenewPassword. Where a server can accept two, the old one works until the overlap
has passed, and DropOldPassword ends it.

The progress is in the Secrets themselves (`rotation_state`), so a rotation survives a restart of the operator,
and finishes even if its operation is deleted. A CA with a fifth of its lifetime left is replaced unasked,
unless it comes from a trustSecret. A reconciliation takes one step here, beside the engine's own action.
"""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from pilotage.api import times, units
from pilotage.api.operation import DatabaseOperation, Rotate
from pilotage.api.reasons import Reason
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
    """Read the trustSecret before an operation begins, since only what is new there can be rotated."""


class RenewCertificate(Action, frozen=True):
    """Issue the members a new certificate and key, from the same CA."""


class Remark(Action, frozen=True):
    """Write a new `Mark` on a Secret, together with the change of values that the subclass stands for."""

    secret: str
    mark: Mark


class RenewPassword(Remark, frozen=True):
    """Put a new password into a user's Secret."""


class DropOldPassword(Remark, frozen=True):
    """End a password's overlap, so that the server stops accepting the old one."""


class TrustNewAuthority(Remark, frozen=True):
    """Add a new CA to those that are trusted. It issues nothing yet."""


class AwaitClients(Remark, frozen=True):
    """Start the overlap, in which clients are to read both CAs."""


class SwitchAuthority(Remark, frozen=True):
    """Make the new CA the issuer. The old one is still trusted."""


class DropOldAuthority(Remark, frozen=True):
    """Stop trusting the old CA."""


OVERLAP = "Overlap"  # The reason of a wait that gives clients time.
_NEW = "new"  # The key in an operation's intent that lists the Secrets with news in the trustSecret.


def reported_outcome(outcome: Outcome, step: Step) -> Outcome:
    """Return the outcome for the cluster's status: the engine's, or if that is Done, the rotation's step.

    An overlap leaves the cluster Healthy, with a remark.
    """
    if not step or not isinstance(outcome, Done) or isinstance(step, UpdateOperation | ReadSharedTrust):
        return outcome
    if step.reason == OVERLAP:
        return Done(f"{outcome.remark} {step.message}".strip())
    return Wait(step.reason, step.message)


class Rotation:
    """The planner of one cluster's next rotation step. It writes nothing.

    `operation` is the active rotate operation, if any. `outcome` is what the engine decided in this
    reconciliation, and `blocked` says why some Secret could not be brought up to date.
    """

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
        self.view = view
        self.blueprint = blueprint
        self.operation = operation
        self._naming = naming
        self._outcome = outcome
        self._blocked = blocked
        self._now = now
        identity_secret = self._secret(naming.identity_secret)
        self._identity = secrets.values(identity_secret)
        self._mark = rotation_state.read(identity_secret)
        self._tls = secrets.values(self._secret(naming.tls_secret))

    def next_step(self) -> Step:
        """Return the next step of the operation, or of a rotation that needs none. None if there is no work."""
        steps: list[Step] = []
        if self.operation and self.operation.spec.rotate:
            steps.append(self._operation_step(self.operation, self.operation.spec.rotate))
        steps += [*self._old_password_steps(), self._authority_step(), self._wait_for_members(strict=False)]
        return first(steps)

    def wake(self) -> datetime:
        """Return when to reconcile again: when the certificate is due or an overlap ends, whichever is first."""
        names = [self._naming.identity_secret, *(user.secret for user in self.blueprint.credentials)]
        marks = [rotation_state.read(self._secret(name)) for name in names]
        ends = [times.parse(mark.until) for mark in marks if mark.until]
        return min([pki.due(self._tls["tls.crt"]), *(end for end in ends if end > self._now)])

    def begin(self, new: Collection[str] | None = None) -> UpdateOperation:
        """Return the action that marks the operation Running, or Failed if there is nothing to rotate to.

        For a cluster with a trustSecret, `new` names the Secrets for which that has a new value.
        """
        operation = self.operation
        assert operation and operation.spec.rotate
        spec = operation.spec.rotate
        intent = {"certificate": digest(self._tls["tls.crt"])}
        if new is not None:
            intent[_NEW] = " ".join(sorted(new))
        chosen, authority = self._targets(spec, intent)
        if new is not None and not (chosen or authority):
            lacking = []
            if spec.authority:
                lacking.append("ca.crt and ca.key")
            if spec.includes_passwords:
                lacking.append(SEED)
            return operations.fail(operation, nothing_new_message(self.view, ", or a new ".join(lacking)))
        return operations.begin(operation, f"Renewing {_describe_targets(spec, chosen, authority)}.", intent)

    def _targets(self, spec: Rotate, intent: dict[str, str]) -> tuple[list[Credential], bool]:
        """Return the credentials whose passwords are renewed, and whether the CA is."""

        def has_new_value(secret: str) -> bool:
            return _NEW not in intent or secret in intent[_NEW].split()

        chosen = [
            credential
            for credential in self.blueprint.credentials
            if spec.includes_passwords
            and not credential.source
            and (not spec.users or credential.username in spec.users)
            and has_new_value(credential.secret)
        ]
        return chosen, spec.authority and has_new_value(self._naming.identity_secret)

    def _secret(self, name: str) -> Json | None:
        return self.view.objects.get((kinds.SECRET, name))

    def _operation_step(self, operation: DatabaseOperation, spec: Rotate) -> Step:
        """Return the operation's next step: begin it, make each change that it asks for, wait, and complete it."""
        mark = Mark(by=operation.metadata.uid, overlap=units.period(spec.overlap).total_seconds())
        if not (intent := operation.status.intent):
            if refusal := self._refusal(spec):
                return operations.fail(operation, refusal)
            if SEED in self._identity and (spec.includes_passwords or spec.authority):
                return ReadSharedTrust("Reading the trustSecret.")
            return self.begin()
        chosen, authority = self._targets(spec, intent)
        steps = [self._password_step(credential, mark) for credential in chosen]
        if spec.certificates and intent["certificate"] == digest(self._tls["tls.crt"]):
            steps.append(RenewCertificate("Renewing the members' certificate, as was asked."))
        # An earlier rotation's CA may be overwritten while it is only trusted, but not once it has issued.
        if authority and self._mark.by != mark.by and PREVIOUS not in self._identity:
            steps.append(self._trust_new_authority(mark, "as was asked"))
        if isinstance(action := first(steps), Action):
            return action
        if authority or spec.certificates:
            steps += [self._authority_step() if authority else None, self._wait_for_members(strict=True)]
        if chosen:
            steps += [*self._old_password_steps(), self._wait_for_cluster()]
        return first(steps) or operations.succeed(
            operation,
            f"Renewed {_describe_targets(spec, chosen, authority)}.{self._skipped_users_remark(spec)}",
        )

    def _refusal(self, spec: Rotate) -> str:
        """Return why the operation cannot be done, or "" if it can."""
        known = {credential.username: credential for credential in self.blueprint.credentials}
        for name in spec.users:
            if name not in known:
                return f"{self.view.name} has no user {name!r}, only {', '.join(known)}."
            if source := known[name].source:
                return f"The password of {name!r} comes from the Secret {source.name}: change it there."
        if spec.includes_passwords and self.blueprint.accounts_from and SEED not in self._identity:
            return f"Its passwords are set by {self.blueprint.accounts_from}: change them there."
        return ""

    def _skipped_users_remark(self, spec: Rotate) -> str:
        given = [credential.username for credential in self.blueprint.credentials if credential.source]
        if not spec.includes_passwords or spec.users or not given:
            return ""
        return f" Left as they are, since they come from your Secrets: {', '.join(given)}."

    def _password_step(self, credential: Credential, mark: Mark) -> Step:
        """Return the step that renews one password, or None if this operation has already done so."""
        secret = self._secret(credential.secret)
        if not secret or rotation_state.read(secret).by == mark.by:
            return None
        # The pilots fall back on only one earlier password, so the current one must be in force first.
        # But where another cluster sets the passwords, this one may be locked out until it has the new one.
        if credential.internal and not self.blueprint.accounts_from and (wait := self._wait_for_cluster()):
            return wait
        if self.blueprint.two_passwords and mark.overlap:
            mark = self._start_overlap(mark)
        return RenewPassword(f"Giving {credential.username!r} a new password.", credential.secret, mark)

    def _old_password_steps(self) -> Iterator[Action | Wait]:
        """Yield, for each password in an overlap, a wait until its end or the action that drops the old one."""
        for credential in self.blueprint.credentials:
            mark = rotation_state.read(self._secret(credential.secret))
            if mark.until and self._now < times.parse(mark.until):
                yield Wait(
                    OVERLAP,
                    f"The old passwords work until {mark.until}: have clients read their Secrets again.",
                )
            elif mark.until:
                message = f"The old password of {credential.username!r} is dropped."
                yield DropOldPassword(message, credential.secret, replace(mark, until=""))

    def _wait_for_cluster(self) -> Wait | None:
        """Return a wait unless the cluster has converged, which shows that the servers have every password."""
        if self._blocked:
            return self._blocked
        if isinstance(self._outcome, Done):
            return None
        return Wait(self._outcome.reason, self._outcome.message)

    def _authority_step(self) -> Step:
        """Return the next step in replacing the CA, as in the module's example, or None if none is needed."""
        mark = self._mark
        name = self._naming.identity_secret
        shared = SEED in self._identity
        trusting = NEXT_CERTIFICATE in self._identity
        if not trusting and PREVIOUS not in self._identity:
            left = pki.expires(self._identity["ca.crt"]) - self._now
            if shared or left > pki.AUTHORITY_LIFE / 5:
                return None
            return self._trust_new_authority(
                Mark(overlap=max(0, left.total_seconds() // 2)), "as the present one is old"
            )
        if wait := self._blocked or self._wait_for_members(strict=True):
            return wait
        # Clusters that share a CA need an overlap before the last stage too, to keep in step with each other.
        if mark.overlap and (trusting or shared):
            if not mark.until:
                message = "Every member trusts both CAs, and so does every client's Secret."
                return AwaitClients(message, name, self._start_overlap(mark))
            if self._now < times.parse(mark.until):
                change = "The servers switch to the new CA" if trusting else "Trust in the old CA ends"
                return Wait(OVERLAP, f"{change} at {mark.until}: have clients read ca.crt again by then.")
        if trusting:
            return SwitchAuthority(
                "The new CA issues the members' certificate.", name, replace(mark, until="")
            )
        return DropOldAuthority("The old CA is no longer trusted.", name, replace(mark, until=""))

    def _trust_new_authority(self, mark: Mark, why: str) -> Action:
        return TrustNewAuthority(
            f"Adding a new CA beside the old, {why}.", self._naming.identity_secret, mark
        )

    def _start_overlap(self, mark: Mark) -> Mark:
        return replace(mark, until=times.text(self._now + timedelta(seconds=mark.overlap)))

    def _wait_for_members(self, strict: bool) -> Wait | None:
        """Return a wait if some member's server has not loaded the current certificates.

        With `strict`, so does a member that reports no revision. A member without a pod never counts, since
        its next pod reads the current certificates.
        """
        # If a step's reply was lost, the cache may show its write only after the TLS Secret was last updated.
        if self._tls["ca.crt"] != identity.trusted(self._secret(self._naming.identity_secret) or {}):
            return Wait(Reason.CERTIFICATES_PENDING, "Waiting for the members' certificate to follow the CA.")
        revision = self.view.secret(self._naming.tls_secret).revision
        for member in self.view.members.values():
            loaded = member.report.tls if member.report else ""
            if member.pod and loaded != revision and (loaded or strict):
                return _certificates_pending(member)
        return None


def _certificates_pending(member: Member) -> Wait:
    message = f"Waiting for {member.name} to load the new certificates."
    if not member.ready:
        return Wait(Reason.CERTIFICATES_PENDING, f"{message} {pools.why_unhealthy(member).message}")
    return Wait(Reason.CERTIFICATES_PENDING, f"{message} If that lasts, use `pilotage restart`.")


def nothing_new_message(view: View[Any], what: str) -> str:
    """Return the message for a rotation that needs a new value in the trustSecret, and finds none."""
    return f"The cluster uses a trustSecret: first put a new {what} in the Secret {view.cluster.spec.trust_secret}."


def _describe_targets(spec: Rotate, chosen: list[Credential], authority: bool) -> str:
    parts = []
    if chosen:
        parts.append(f"the passwords of {', '.join(credential.username for credential in chosen)}")
    if authority:
        parts.append("the CA")
    if spec.certificates:
        parts.append("the certificate")
    return " and ".join(parts)
