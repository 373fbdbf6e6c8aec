apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        trimtab.dev/simulate: {{ .Values.migration | quote }}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: {{ .Values.image | quote }}
