"""The default ServiceAccount and the root CA, without which no pod starts."""

import pytest

from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, SECRET, SERVICE_ACCOUNT

ROOT_CA = "kube-root-ca.crt"
DESCRIPTION = "kubernetes.io/description"


@pytest.mark.parametrize(
    ("kind", "name"), [(SERVICE_ACCOUNT, "default"), (CONFIG_MAP, ROOT_CA)], ids=["account", "ca"]
)
def test_it_is_recreated(api, kind, name):
    first = eventually(lambda: api.get(kind, name))["metadata"]["uid"]
    api.delete(kind, name)
    assert eventually(lambda: api.get(kind, name))["metadata"]["uid"] != first


def test_the_account_is_left_as_it_is_and_gets_no_secret(api):
    edited = api.patch(SERVICE_ACCOUNT, "default", {"imagePullSecrets": [{"name": "pull"}]})
    stays(lambda: api.get(SERVICE_ACCOUNT, "default"), edited)
    assert api.list(SECRET) == []


def test_the_root_ca_is_published(cluster, api):
    published = eventually(lambda: api.get(CONFIG_MAP, ROOT_CA))
    assert published["data"] == {"ca.crt": cluster.plane.authority.files.certificate.read_text()}
    assert list(published["metadata"]["annotations"]) == [DESCRIPTION]


def test_edits_to_the_root_ca_are_reverted_and_metadata_is_kept(api):
    data = eventually(lambda: api.get(CONFIG_MAP, ROOT_CA))["data"]
    metadata = {"labels": {"mine": "yes"}, "annotations": {"mine": "too", DESCRIPTION: None}}
    api.patch(CONFIG_MAP, ROOT_CA, {"metadata": metadata, "data": {"ca.crt": "x", "extra": "y"}})
    becomes(lambda: api.get(CONFIG_MAP, ROOT_CA)["data"], data)
    kept = api.get(CONFIG_MAP, ROOT_CA)["metadata"]
    assert kept["labels"] == {"mine": "yes"}
    assert sorted(kept["annotations"]) == [DESCRIPTION, "mine"]
