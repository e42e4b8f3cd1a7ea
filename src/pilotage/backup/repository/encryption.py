"""Encryption of what goes into a store, with the age identities of its `encryptionSecret`."""

import hashlib
import hmac
import io
from collections.abc import Mapping

from pilotage.errors import Refusal

ENTRY = "key"  # Of the Secret.
SMALLEST = 4096  # No encrypted object holds fewer bytes.


class Key:
    """One age identity."""

    def __init__(self, identity: str) -> None:
        from pyrage import x25519  # Most pilots never need it.

        self._identity = x25519.Identity.from_str(identity)
        self._public = self._identity.to_public()
        self._naming = hmac.digest(str(self._identity).encode(), b"pilotage piece names", hashlib.sha256)
        self.recipient = str(self._public)
        self.tag = self.recipient[-8:]  # It tells the keys apart in the names of pieces.

    def encrypt(self, content: bytes) -> bytes:
        import pyrage

        pyrage.encrypt_io(io.BytesIO(content), output := _Output(), [self._public])
        return b"".join(output.chunks)

    def decrypt(self, content: bytes | memoryview) -> bytes | None:
        """Return the content of an age file, or None if it is damaged."""
        import pyrage

        try:
            pyrage.decrypt_io(io.BytesIO(content), output := _Output(), [self._identity])
        except (pyrage.DecryptError, OSError):
            return None
        return b"".join(output.chunks)

    def digest(self, content: bytes | memoryview) -> str:
        """Return a keyed hash, with which nobody who lacks the identity can confirm a guess at the content."""
        return hmac.digest(self._naming, content, hashlib.sha256).hex()


class _Output:
    """A file to write to, in Python. pyrage holds the GIL, and only Python code lets the pilot's loop have a turn."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: bytes) -> int:
        self.chunks.append(chunk)
        return len(chunk)

    def flush(self) -> None:
        pass


class Keys:
    """The keys in the Secret `name`, whose content is `secret`. A store with no encryptionSecret has none.

    The first identity of the entry `key` encrypts. All identities of all entries decrypt.
    """

    def __init__(self, name: str, secret: Mapping[str, bytes]) -> None:
        self._name = name
        entries = {entry: self._parse(entry, content) for entry, content in secret.items()}
        if name and not entries.get(ENTRY):
            raise Refusal(f"The Secret {name} has no age identity under `{ENTRY}`: make one with age-keygen.")
        self.current = entries[ENTRY][0] if name else None
        self._all = [key for keys in entries.values() for key in keys]

    def find(self, recipient: str, what: str) -> Key:
        """Return the key whose recipient ends with this text, or raise a Refusal that says what `what` needs."""
        if found := next((key for key in self._all if key.recipient.endswith(recipient)), None):
            return found
        needed = recipient if recipient.startswith("age1") else f"age1...{recipient}"
        if not self._name:
            raise MissingKey(f"{what} is encrypted to {needed}, and the BackupStore has no encryptionSecret.")
        raise MissingKey(
            f"{what} is encrypted to {needed}, and the Secret {self._name} has the wrong key: add that identity to it."
        )

    def _parse(self, entry: str, content: bytes) -> list[Key]:
        """Return the keys of an identity file. Other entries may hold anything, such as a store's credentials."""
        from pyrage import IdentityError

        keys = []
        for number, line in enumerate(map(str.strip, content.decode("utf-8-sig", "replace").splitlines()), 1):
            if line and not line.startswith("#"):
                try:
                    keys.append(Key(line))
                except IdentityError:
                    if entry == ENTRY:
                        raise Refusal(
                            f"Line {number} of `{ENTRY}` in the Secret {self._name} is not an age identity "
                            "that begins with AGE-SECRET-KEY-1."
                        ) from None
        return keys


class MissingKey(Refusal):
    """An object is encrypted to a key that the store was not given."""


def padded_length(length: int) -> int:
    """Round a length up by the Padmé scheme, so that an object's size says little about its content.

    It adds at most 7% to a length above `SMALLEST`.
    """
    exponent = max(length, SMALLEST).bit_length() - 1
    step = 1 << (exponent - exponent.bit_length())
    return -(-max(length, SMALLEST) // step) * step
