"""Encrypts what a shared ledger keeps, with a key derived from GATE_KEY and the ledger's own salt."""

import os
from base64 import urlsafe_b64decode, urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from gate.ledger.database import LedgerError

COST = 2**14  # scrypt's cost for an interactive login, as every command pays it once.
PROOF = "gate"


class Cipher:
    """Fernet, because its 128-bit nonces let one key serve any number of ticks."""

    def __init__(self, key: str, salt: bytes) -> None:
        derived = Scrypt(salt, length=32, n=COST, r=8, p=1).derive(os.fsencode(key))
        self._fernet = Fernet(urlsafe_b64encode(derived))

    def encrypt(self, text: str) -> bytes:
        return urlsafe_b64decode(self._fernet.encrypt(text.encode()))

    def decrypt(self, stored: bytes) -> str:
        try:
            return self._fernet.decrypt(urlsafe_b64encode(stored)).decode()
        except InvalidToken:
            raise LedgerError(
                "a record in the ledger cannot be decrypted with GATE_KEY: it has been altered, or comes from "
                "another ledger. Restore the database from a backup."
            ) from None

    def proof(self) -> bytes:
        """Stored beside the salt, so that a wrong key is known before anything is written with it."""
        return self.encrypt(PROOF)

    def made(self, proof: bytes) -> bool:
        try:
            return self.decrypt(proof) == PROOF
        except LedgerError:
            return False
