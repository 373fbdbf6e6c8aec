{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "trimtab.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" (list . "manager") | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # Replicas that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "trimtab.selector" (list . "manager") | nindent 6 }}
{{- end }}
