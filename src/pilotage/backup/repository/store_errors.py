"""Finds the cause in the text of a store's error, and words it for the user."""

import re
from collections.abc import Iterable

NO_BUCKET = "NoSuchBucket|ContainerNotFound|specified container does not exist"
NO_IDENTITY = (
    " The store has no keys, and this pod has no cloud identity. A pod gets one only when it is created: "
    "if its ServiceAccount was given one later, restart the pod, with `pilotage restart`."
)

# Patterns in the text of an error, and what they mean. The first that matches counts.
_CAUSES = {
    NO_BUCKET: "its bucket does not exist",
    "(?i:protected by object lock)|451 Unavailable|WORM protected|ObjectLocked|BlobImmutable|blob is immutable"
    "|[Rr]etentionPolicyNotMet|ObjectUnderActiveHold|subject to bucket's retention policy|is under active .* hold": (
        "an object lock, a retention policy or a legal hold keeps an object from being deleted or overwritten"
    ),
    "InvalidObjectState|BlobArchived": "an object is in an archive tier, and must be brought back from it first",
    "redirect without LOCATION|PermanentRedirect|AuthorizationHeaderMalformed|IllegalLocationConstraint": (
        "its bucket is in another region: set the store's region"
    ),
    "RequestTimeTooSkewed|Request date header too old": "its clock and this node's differ too much",
    "ExpiredToken|TokenRefreshRequired": "the credentials have expired",
    "AssumeRoleWithWebIdentity|InvalidIdentityToken|AADSTS": "the cloud does not accept this pod's identity",
    "InvalidAccessKeyId|SignatureDoesNotMatch|AuthenticationFailed|401 Unauthorized"
    "|failed to authenticate the request": "it refuses the credentials",
    "No space left|QuotaExceeded|[Qq]uota exceeded|507 Insufficient|StorageFull": "it is full",
    "AccessDenied|403 Forbidden": "it denies access: check the credentials, and the bucket's name",
    "Permission denied": "the server's user may not use a file or folder in it",
    "EmptySegment|BadSegment": "it holds an object whose name is not a valid path: rename or delete that object",
    "InvalidCertificate|invalid peer certificate": (
        "its certificate is not trusted, or not for this host: a private CA goes in the Secret's ca.crt"
    ),
    "[Cc]onnection refused|dns error|timed out|error sending request": "it does not answer",
}


def explain(store: str, text: str, secrets: Iterable[bytes]) -> str:
    """Turn the text of an error into a message for the user, with the secrets masked."""
    for value in filter(None, map(bytes.strip, secrets)):
        text = text.replace(value.decode(errors="replace"), "***")
    cause = next((f": {words}" for pattern, words in _CAUSES.items() if re.search(pattern, text)), "")
    # A server's own words come last, after the request, whose query may hold a signature.
    own = re.search(r"<Message>(.*?)(\nRequestId:.*?)?</Message>", text, re.DOTALL)
    detail = own[1] if own else re.sub(r"\?\S*", "", text.partition("\n")[0])
    return f"The store {store} cannot be used{cause} ({detail[-300:].rstrip('.')})."
