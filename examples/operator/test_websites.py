"""Run it with `pytest`, after installing `trimtab[sandbox]` and pytest."""

import json
from pathlib import Path

from kopf.testing import KopfRunner

HERE = Path(__file__).parent
WEBSITE = """
apiVersion: example.com/v1
kind: Website
metadata: {name: shop}
spec: {configMap: pages, replicas: 2}
"""


def pages(text):
    metadata = {"name": "pages"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a.html": text}}


def test_a_website_follows_its_pages(kube_cluster, kube_namespace, monkeypatch):
    def get(kind):
        return json.loads(kube_cluster.kubectl("get", kind, "-n", kube_namespace, "-o=json"))

    def pods():
        return {pod["metadata"]["name"] for pod in get("pods")["items"]}

    kube_cluster.apply(HERE / "crd.yaml")
    kube_cluster.kubectl("wait", "--for=condition=Established", "crd/websites.example.com")
    monkeypatch.setenv("KUBECONFIG", str(kube_cluster.kubeconfig))
    with KopfRunner(["run", "--standalone", "-n", kube_namespace, str(HERE / "websites.py")]):
        kube_cluster.apply(WEBSITE, namespace=kube_namespace)
        kube_cluster.wait(lambda: "problem" in get("website/shop").get("status", {}))

        kube_cluster.apply(pages("open"), namespace=kube_namespace)
        kube_cluster.wait(lambda: get("website/shop")["status"] == {"ready": 2})

        first = pods()
        kube_cluster.apply(pages("closed"), namespace=kube_namespace)
        kube_cluster.wait(lambda: len(now := pods()) == 2 and not now & first)

        kube_cluster.kubectl("delete", "deployment/shop-website", "-n", kube_namespace)
        kube_cluster.wait(lambda: get("deployments")["items"])

        kube_cluster.kubectl("delete", "website/shop", "-n", kube_namespace)
        kube_cluster.wait(lambda: not pods())
