# A ReplicaSet's manifest, with another apiVersion and kind.
apiVersion: trimtab.dev/v1
kind: GuardedReplicaSet
metadata:
  name: workers
spec:
  replicas: 2
  selector:
    matchLabels: {app: workers}
  template:
    metadata:
      labels: {app: workers}
    spec:
      containers:
        - name: worker
          image: busybox:1.37
          command: [sleep, infinity]
