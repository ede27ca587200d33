"""Throwaway certificates, keys and tokens for one run of the dev cluster."""

import base64
import secrets
from pathlib import Path

import trustme
import yaml

from infra.local.process import LOOPBACK, write_private


class Credentials:
    """Writes its files into `directory`. Each certificate's file also holds its key."""

    def __init__(self, directory: Path) -> None:
        authority = trustme.CA()
        self.ca = write_private(directory / "ca.pem", authority.cert_pem.bytes())
        self.api_server, self.etcd = (
            write_private(
                directory / f"{name}.pem",
                authority.issue_cert(LOOPBACK, "localhost").private_key_and_cert_chain_pem.bytes(),
            )
            for name in ("api-server", "etcd")
        )
        signing_key = authority.issue_cert("service-accounts").private_key_pem.bytes()
        self.signing_key = write_private(directory / "service-accounts.pem", signing_key)
        self.admin_token = secrets.token_hex(24)
        self.tokens = write_private(directory / "tokens.csv", f"{self.admin_token},admin,1,system:masters\n")

    def write_kubeconfig(self, path: Path, server: str, token: str | Path) -> Path:
        """`token` is the token itself, or the path of a file that holds it."""
        user = {"tokenFile": str(token.absolute())} if isinstance(token, Path) else {"token": token}
        authority = base64.b64encode(self.ca.read_bytes()).decode()
        name = "turnout-dev"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": name, "cluster": {"server": server, "certificate-authority-data": authority}}
            ],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        return write_private(path, yaml.safe_dump(config))
