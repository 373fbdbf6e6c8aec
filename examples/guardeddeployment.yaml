# A Deployment's manifest, with another apiVersion and kind.
apiVersion: trimtab.dev/v1
kind: GuardedDeployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: shop}
      containers:
        - name: web
          image: nginx:1.29
          ports:
            - {name: http, containerPort: 80}
