"""NamespacePolicies and the namespaces that they select."""

from datetime import datetime

from tests.support.api import name_of, unique
from tests.support.objects import named, terminating
from tests.support.waiting import eventually
from trimtab.model.kinds import NAMESPACE, NAMESPACE_POLICY


class Group:
    """Namespaces with a label of their own, and policies that select it."""

    def __init__(self, api):
        self.api = api.within("")
        self.name = unique("group")
        self._policies = []

    def namespace(self, name=None, **metadata):
        body = named(name or unique("n"), labels={self.name: "yes"}, **metadata)
        return name_of(self.api.create(NAMESPACE, body))

    def label(self, namespace, value):
        self.api.patch(NAMESPACE, namespace, {"metadata": {"labels": {self.name: value}}})

    def extend(self, namespace, value):
        patch = {"metadata": {"annotations": {"trimtab.dev/extend": value}}}
        self.api.patch(NAMESPACE, namespace, patch)

    def policy(self, name=None, **spec):
        """By default all is overdue at once, and gets an hour's notice."""
        spec = {"selector": {"matchLabels": {self.name: "yes"}}, "ttl": "1s", **spec}
        self._policies.append(name or self.name)
        return self.api.create(NAMESPACE_POLICY, named(name or self.name) | {"spec": spec})

    def edit(self, **spec):
        self.api.patch(NAMESPACE_POLICY, self.name, {"spec": spec})

    def current(self, name=None):
        """The policy, once its status is about its present spec."""

        def observed():
            policy = self.api.get(NAMESPACE_POLICY, name or self.name)
            generation = policy.get("status", {}).get("observedGeneration")
            return generation == policy["metadata"]["generation"] and policy

        return eventually(observed)

    def listed(self, field, name=None):
        return {entry["name"]: entry for entry in self.current(name)["status"][field]}

    def reasons(self, field, name=None):
        return {key: entry["reason"] for key, entry in self.listed(field, name).items()}

    def time(self, namespace, field):
        """One of the times of a namespace that is due, or None."""
        text = self.listed("due").get(namespace, {}).get(field)
        return text and datetime.fromisoformat(text)

    def alive(self):
        return {name_of(n) for n in self.api.list(NAMESPACE, self.name) if not terminating(n)}

    def remove_policies(self):
        for name in self._policies:
            self.api.delete(NAMESPACE_POLICY, name)
            self.api.release(NAMESPACE_POLICY, name)
