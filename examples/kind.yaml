# A kind cluster whose stock manager leaves four functions to Trimtab: replicas, endpoints,
# garbage collection and namespace clean-up. docs/image-and-kind.md has the `kopf run` line.
# Until that runs, no Deployment gets pods, CoreDNS included.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
kubeadmConfigPatches:
  # This replaces kubeadm's own value, so it repeats it: "*,bootstrapsigner,tokencleaner".
  # A node cannot join without the signer.
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        controllers: "*,bootstrapsigner,tokencleaner,-replicaset-controller,-replicationcontroller-controller,-endpoints-controller,-endpointslice-controller,-endpointslice-mirroring-controller,-garbage-collector-controller,-namespace-controller"
