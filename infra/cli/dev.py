"""`turnout dev`, `turnout demo` and `turnout crds`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from infra.cli import options
from shared.settings import Settings


@options.using(settings=options.settings)
def dev(
    settings: Settings,
    directory: Annotated[
        Path,
        typer.Option(
            "--dir", envvar="TURNOUT_DIR", metavar="DIR", help="Where to write kubeconfig and logs."
        ),
    ] = Path(".turnout"),
) -> None:
    """Run a local cluster and the pipeline until interrupted.

    etcd, kube-apiserver, kube-controller-manager and nats-server are real.
    Pods are simulated: no container runs.
    """
    from infra.local.dev import develop

    develop(directory, settings)


def demo() -> None:
    """Watch traffic move on a local cluster that is started for it and removed afterwards."""
    from infra.local.demo import main

    main()


def crds() -> None:
    """Print turnout's own CRDs, for a cluster that has neither Knative's nor Argo's."""
    import yaml

    from infra.crds import own_crds

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    yaml.dump_all(own_crds(), sys.stdout, Dumper, sort_keys=False, width=110)
