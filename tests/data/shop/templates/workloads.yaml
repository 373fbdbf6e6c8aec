apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  {{- include "shop.pods" (dict "app" "web" "values" .Values) | nindent 2 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 2
  serviceName: store
  {{- include "shop.pods" (dict "app" "store" "values" .Values) | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  {{- include "shop.pods" (dict "app" "agent" "values" .Values) | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - port: 80
