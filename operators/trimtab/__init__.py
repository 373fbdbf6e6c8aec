"""Trimtab: a Kubernetes controller manager made of Kopf handler modules.

Importing this package registers no handler. The modules that `kopf run -m` loads are public:
`trimtab.manager` and `trimtab.controllers.NAME`. So are the names that `trimtab.api` exports, for
your own Kopf operator, and the pytest fixtures. Every other Python name is internal.
"""
