apiVersion: v2
name: trimtab
description: Guarded workloads, endpoint groups, and policies for namespaces and finalizers
type: application
version: 0.1.0
appVersion: 0.1.0
