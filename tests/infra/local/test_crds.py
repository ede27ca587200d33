import pytest
import yaml

from infra.local.crds import install_crds, read_crds
from infra.local.istio import stand_in_crds
from shared.errors import SetupError


def test_only_crds_are_read(tmp_path):
    (tmp_path / "mixed.yaml").write_text(yaml.safe_dump_all([None, {"kind": "Role"}, *stand_in_crds(), []]))
    assert read_crds(tmp_path) == stand_in_crds()


def test_a_folder_with_none_is_refused(tmp_path):
    with pytest.raises(SetupError, match="No CRDs"):
        read_crds(tmp_path)


async def test_a_refused_crd_is_named(api):
    with pytest.raises(SetupError, match=r"CRD wrong\.example\.com"):
        await install_crds(api.cluster, [stand_in_crds()[0] | {"metadata": {"name": "wrong.example.com"}}])
