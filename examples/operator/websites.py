"""Serves the pages in a ConfigMap, and rolls the servers when the pages change.

kubectl apply -f crd.yaml && kopf run -n default websites.py
"""

import hashlib
import json

import msgspec

from trimtab import api

MINE = {"app.kubernetes.io/managed-by": "websites"}


class Spec(msgspec.Struct, frozen=True, rename="camel"):
    config_map: str
    replicas: int = 1


class Website(api.Object, frozen=True):
    spec: Spec


WEBSITES = api.Kind("example.com/v1", "Website", Website)
DEPLOYMENTS = api.Kind("apps/v1", "Deployment")

websites = api.Store(WEBSITES, indexes={"pages": "spec.configMap"})
deployments = api.Store(DEPLOYMENTS, labels=MINE)
# Of each ConfigMap, only its key and a digest are kept.
digests = api.Store(
    api.Kind("v1", "ConfigMap"),
    transform=lambda pages: (
        api.Key(pages["metadata"]["namespace"], pages["metadata"]["name"]),
        hashlib.sha256(json.dumps(pages.get("data"), sort_keys=True).encode()).hexdigest(),
    ),
)


def readers(digest: tuple[api.Key, str]) -> list[Website]:
    return websites.find("pages", digest[0].name, namespace=digest[0].namespace)


@api.reconciler(websites, lease="websites", owns=[deployments], watches={digests: readers})
async def serve(key: api.Key) -> None:
    site = websites.get(key)
    if site is None or site.metadata.deletion_timestamp:
        return  # The garbage collector removes the Deployment.
    digest = digests.get((key.namespace, site.spec.config_map))
    if digest is None:
        await WEBSITES.patch(site, {"status": {"problem": "no such ConfigMap"}}, status=True)
        return
    labels = {"example.com/website": key.name}
    mount = {"name": "pages", "mountPath": "/usr/share/nginx/html"}
    template = {
        "metadata": {"labels": labels, "annotations": {"example.com/pages": digest[1]}},
        "spec": {
            "containers": [{"name": "web", "image": "nginx:1.29", "volumeMounts": [mount]}],
            "volumes": [{"name": "pages", "configMap": {"name": site.spec.config_map}}],
        },
    }
    spec = {"replicas": site.spec.replicas, "selector": {"matchLabels": labels}}
    metadata = {"name": f"{key.name}-website", "labels": MINE}
    body = {"metadata": metadata, "spec": spec | {"template": template}}
    deployment = await DEPLOYMENTS.apply(body, manager="websites", owner=site)
    ready = deployment["status"].get("readyReplicas", 0)
    await WEBSITES.patch(site, {"status": {"ready": ready, "problem": None}}, status=True)
