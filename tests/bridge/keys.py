"""Certificates and NATS JWTs, made afresh with the openssl command."""

import base64
import binascii
import json
import os
import subprocess


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True).stdout


def certificate(folder, name, signer=None, names=None):
    """Writes NAME.pem and NAME.key. Without a signer it is an authority."""
    signing = ["-CA", folder / f"{signer}.pem", "-CAkey", folder / f"{signer}.key",
               "-addext", "basicConstraints=CA:FALSE"] if signer else []
    openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", f"/CN={name}", "-out", folder / f"{name}.pem", "-keyout",
            folder / f"{name}.key", *signing,
            *(["-addext", f"subjectAltName={names}"] if names else []))


def base32_with_checksum(data):
    checksum = binascii.crc_hqx(data, 0).to_bytes(2, "little")
    return base64.b32encode(data + checksum).decode().rstrip("=")


def base64_for_urls(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class NKey:
    """An Ed25519 key of an operator, an account or a user. Its text begins with that initial."""

    PKCS8_PREFIX = bytes.fromhex("302e020100300506032b657004220420")

    def __init__(self, folder, kind, seed=None):
        self.kind = kind
        seed = seed or os.urandom(32)
        initial = ord(kind[0]) - ord("a")
        self.path = folder / os.urandom(8).hex()
        self.path.write_bytes(self.PKCS8_PREFIX + seed)
        public = openssl("pkey", "-inform", "DER", "-in", self.path, "-pubout", "-outform", "DER")
        self.public = base32_with_checksum(bytes([initial << 3]) + public[-32:])
        prefix = (ord("s") - ord("a")) << 11 | initial << 6
        self.seed = base32_with_checksum(prefix.to_bytes(2, "big") + seed)

    def issue(self, subject, **claims):
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"},
                 {"iss": self.public, "sub": subject.public, "iat": 1,
                  "nats": {"type": subject.kind, "version": 2, **claims}})
        text = self.path.with_suffix(".text")
        text.write_text(".".join(base64_for_urls(json.dumps(part).encode()) for part in parts))
        signature = openssl("pkeyutl", "-sign", "-rawin", "-keyform", "DER", "-inkey", self.path,
                            "-in", text)
        return f"{text.read_text()}.{base64_for_urls(signature)}"


def operator_settings(folder):
    """A server's settings, its one user's JWT and seed, and the seed of a stranger."""
    operator, system, account, user, stranger = (
        NKey(folder, kind) for kind in ("operator", "account", "account", "user", "user"))
    free = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = {**free, **dict.fromkeys(["conn", "disk_storage", "streams", "consumer"], -1)}
    settings = f"""
        operator: "{operator.issue(operator)}"
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload {{
            {system.public}: "{operator.issue(system)}"
            {account.public}: "{operator.issue(account, limits=limits)}"
        }}"""
    return settings, account.issue(user, **free), user.seed, stranger.seed


def creds_text(jwt, seed):
    return "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n"
                   for name, text in (("NATS USER JWT", jwt), ("USER NKEY SEED", seed)))
