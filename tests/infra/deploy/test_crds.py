from pathlib import Path

from infra.crds import own_crds
from infra.local.crds import read_crds

FOLDER = Path(__file__).parents[3] / "infra/deploy/crds"


def test_the_committed_crds_are_current():
    assert read_crds(FOLDER) == own_crds(), "run: turnout crds > infra/deploy/crds/crds.yaml"


def test_every_crd_is_protected_from_pruning():
    for crd in read_crds(FOLDER):
        annotations = crd["metadata"]["annotations"]
        assert "Prune=false" in annotations["argocd.argoproj.io/sync-options"]
        assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
