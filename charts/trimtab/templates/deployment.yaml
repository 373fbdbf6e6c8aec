{{- $name := include "trimtab.fullname" . -}}
{{- $accounts := list -}}
{{- range .Values.finalizerPolicy.accounts }}{{ $accounts = append $accounts (printf "%s/%s" .namespace .name) }}{{ end -}}
{{- $finalized := list -}}
{{- range $entry := .Values.finalizerPolicy.resources -}}
{{- range .resources }}{{ $finalized = append $finalized (printf "%s.%s" . $entry.apiGroup | trimSuffix ".") }}{{ end -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" (list . "manager") | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- if .Values.leaderElection.enabled }}
    type: RollingUpdate
    # Spelt out, since a server-side apply of Recreate would not remove the server's defaults.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "trimtab.selector" (list . "manager") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trimtab.labelsWith" (list . "manager" .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "trimtab.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trimtab.selector" (list . "manager") | nindent 14 }}
      containers:
        - args:
            - run
            - --controllers={{ include "trimtab.controllers" . | fromYaml | keys | sortAlpha | join "," }}
            {{- with .Values.stockControllersDisabled }}
            - {{ printf "--stock-controllers-disabled=%s" (join "," .) | quote }}
            {{- end }}
            - --leader-elect={{ .Values.leaderElection.enabled }}
            - --leader-elect-resource-namespace={{ .Release.Namespace }}
            - --leader-elect-resource-name={{ include "trimtab.installation" . }}
            - --own-namespace={{ .Release.Namespace }}
            {{- with $accounts }}
            - --cleanup-accounts={{ join "," . }}
            {{- end }}
            # Also when empty, or a policy could use the rights of the other controllers.
            - --finalizer-resources={{ join "," $finalized }}
            - --secure-port=10257
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- include "trimtab.container" . | nindent 10 }}
          env:
            # Right for IPv4 and IPv6 alike.
            - name: TRIMTAB_BIND_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # Kopf's name for this replica in the peering object.
            - name: POD_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: https
              containerPort: 10257
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
