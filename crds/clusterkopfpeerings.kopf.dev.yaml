# Kopf's peering kind. Kopf fixes its names and its shape. Other Kopf operators may have
# installed it already, and theirs will do.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterkopfpeerings.kopf.dev
spec:
  group: kopf.dev
  scope: Cluster
  names:
    kind: ClusterKopfPeering
    plural: clusterkopfpeerings
    singular: clusterkopfpeering
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The replicas of one Kopf operator. The one with the highest priority works.
          type: object
          properties:
            status:
              description: For each replica, by its identity, its priority and when it was last seen.
              type: object
              x-kubernetes-preserve-unknown-fields: true
