"""Real NATS servers on loopback, run with the files in deploy/nats, and what it takes to sign in to them."""

import base64
import datetime
import ipaddress
import json
import os
import socket
import subprocess
from pathlib import Path

import nkeys
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hub.config import save_variable
from hub.stream.embedded import find_server
from tests.harness import eventually, free_port

DEPLOY = Path(__file__).parents[2] / "deploy" / "nats"
PASSWORDS = {"HUB_PASSWORD": "1e5/hub,s3cr3t", "SINK_PASSWORD": "sink@s3cr3t"}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def use(user, /, **settings):
    """Put NATS settings, such as `url`, in a home's env file."""
    for name, value in settings.items():
        save_variable(user.home, f"MEMSTREAM_NATS_{name.upper()}", str(value))
    return user


def certificates(folder):
    """The files of a new authority, and of a certificate and key for 127.0.0.1."""
    folder.mkdir(parents=True, exist_ok=True)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def issue(name, subject_key, *extensions):
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=subject_key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - day,
            not_valid_after=now + day,
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(subject_key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    texts = {
        "ca": issue("authority", ca_key, x509.BasicConstraints(ca=True, path_length=None), signs),
        "cert": issue("node", key, address),
        "key": key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    }
    for name, text in texts.items():
        (folder / f"{name}.pem").write_bytes(text)
    return {name: folder / f"{name}.pem" for name in texts}


def operator_mode():
    """A server's settings for signing in by JWT, and the text of a user's credentials file."""

    def new(kind):
        return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), kind)))

    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def jwt(issuer, subject, kind, **claims):
        body = {
            "iss": issuer.public_key.decode(),
            "sub": subject.public_key.decode(),
            "nats": {"type": kind, "version": 2, **claims},
        }
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
        signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + encode(issuer.sign(signed))).decode()

    operator, user = new(nkeys.PREFIX_BYTE_OPERATOR), new(nkeys.PREFIX_BYTE_USER)
    system, account = new(nkeys.PREFIX_BYTE_ACCOUNT), new(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(
        ["conn", "imports", "exports", "disk_storage", "streams", "consumer"], -1
    )
    settings = {
        "operator": jwt(operator, operator, "operator"),
        "system_account": system.public_key.decode(),
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public_key.decode(): jwt(operator, system, "account"),
            account.public_key.decode(): jwt(
                operator, account, "account", limits=limits | {"wildcards": True}
            ),
        },
    }
    return settings, (
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, 'user', **unlimited)}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )


class Cluster:
    """Three nodes with TLS and the shipped accounts."""

    def __init__(self, folder):
        self._folder = folder
        self._tls = certificates(folder / "tls")
        self._ports = {name: (free_port(), free_port()) for name in ("one", "two", "three")}
        self.nodes = {}

    def sign_in(self, user, name):
        url = ",".join(f"tls://127.0.0.1:{port}" for port, _ in self._ports.values())
        password = PASSWORDS["HUB_PASSWORD" if name == "hub" else "SINK_PASSWORD"]
        return use(user, url=url, ca=self._tls["ca"], user=name, password=password)

    def __enter__(self):
        routes = json.dumps([f"nats://127.0.0.1:{port}" for _, port in self._ports.values()])
        for name, (client, route) in self._ports.items():
            values = {
                "NODE_NAME": name,
                "CLIENT_ADDRESS": f"127.0.0.1:{client}",
                "ROUTE_ADDRESS": f"127.0.0.1:{route}",
                "DATA_FOLDER": self._folder / name,
                **{f"TLS_{kind.upper()}": file for kind, file in self._tls.items()},
                **PASSWORDS,
            }
            self.nodes[name] = subprocess.Popen(
                [find_server(), "-c", DEPLOY / "cluster.conf", "--log", self._folder / f"{name}.log"],
                env={"ROUTES": routes} | {variable: f'"{value}"' for variable, value in values.items()},
            )
        try:
            eventually(lambda: all(listens(port) for port, _ in self._ports.values()))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.kill()
            node.wait()
