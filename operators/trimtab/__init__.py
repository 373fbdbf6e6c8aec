"""Trimtab: a Kubernetes controller manager made of Kopf handler modules.

Importing this package registers no handler. The modules that `kopf run -m` loads are public:
`trimtab.manager` and `trimtab.controllers.NAME`. Every Python name inside the package is internal.
"""
