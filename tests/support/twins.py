"""One namespace in each of two clusters, which get the same operations and must settle alike."""

from functools import partial

from tests.support.api import unique
from tests.support.objects import named, terminating
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, NAMESPACE, POD, SERVICE_ACCOUNT

_PATIENCE = 240


class Twins:
    def __init__(self, reference, subject, family):
        self._family = family
        self._clusters = (reference, subject)
        self._marks = [cluster.audit.mark() for cluster in self._clusters]
        self.namespace = unique("twin")
        self.apis = [cluster.api.within(self.namespace) for cluster in self._clusters]
        for api in self.apis:
            api.create(NAMESPACE, named(self.namespace))
        for api in self.apis:
            eventually(lambda api=api: api.get(SERVICE_ACCOUNT, "default"), _PATIENCE)

    def perform(self, operation):
        print(operation.func.__name__, *operation.args)
        for api in self.apis:
            operation(api)

    def await_reference(self):
        """By then the subject, too, has had time to act on what it could see."""
        look = partial(self._family.picture, self.apis[0])

        def steady():
            stays(look, seen := look(), seconds=0.15)
            return self._family.is_settled(seen)

        eventually(steady, _PATIENCE)

    def settle(self):
        """The picture on which both agree, and which neither changes any more."""
        (reference, subject), picture = self.apis, self._family.picture

        def agreed():
            seen = picture(reference)
            assert self._family.is_settled(seen), seen
            assert picture(subject) == seen
            stays(lambda: [picture(reference), picture(subject)], [seen, seen], seconds=0.25)
            return seen

        return eventually(agreed, _PATIENCE)

    def delete_namespace(self):
        """It must wait for held objects, and leave nothing behind."""
        for api in self.apis:
            for operation in getattr(self._family, "EPILOGUE", ()):
                operation(api)
            api.delete(NAMESPACE, self.namespace)
        for api in self.apis:
            becomes(lambda api=api: api.list(POD) + api.list(SERVICE_ACCOUNT), [], _PATIENCE)
            eventually(lambda api=api: all(map(terminating, api.list(CONFIG_MAP))), _PATIENCE)
            held = api.list(CONFIG_MAP)
            assert not held or api.get(NAMESPACE, self.namespace)
            for name in held:
                api.release(CONFIG_MAP, name)
        for api in self.apis:
            becomes(lambda api=api: api.get(NAMESPACE, self.namespace), None, _PATIENCE)
            assert not any(api.list(kind) for kind in self._family.KINDS if kind.namespaced)

    def effects(self):
        """What each manager has created and deleted, by its server's audit log."""

        def of(cluster, mark):
            writes = cluster.audit.writes(mark, namespace=self.namespace)

            def names(verb, *resources):
                done = (w for w in writes if w.verb == verb and w.code < 300)
                return {write.name for write in done if write.resource in resources}

            return {
                "pods created": len(names("create", "pods")),
                "pods deleted": len(names("delete", "pods")),
                "collected": names("delete", "configmaps", "replicationcontrollers"),
                # A Deployment's ReplicaSets have the same names in both clusters too.
                "sets": [names(verb, "replicasets") for verb in ("create", "delete")],
            }

        return list(map(of, self._clusters, self._marks))
