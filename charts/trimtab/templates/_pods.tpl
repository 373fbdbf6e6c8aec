{{/* What the specs of all our pods share. */}}
{{- define "trimtab.pod" -}}
# A Service named trimtab would otherwise set TRIMTAB_* variables, which are Trimtab's settings.
enableServiceLinks: false
# The image has a numeric user. Naming it here would fail where the cluster assigns users.
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
volumes:
  - name: tmp
    emptyDir:
      sizeLimit: 16Mi
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What all our containers share. */}}
{{- define "trimtab.container" -}}
name: trimtab
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - name: tmp
    mountPath: /tmp
{{- with .Values.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/*
A Job that runs one `trimtab` command, under an account that exists only meanwhile. Takes a dict:
  root, args   the command's name comes first, and names the hook
  events       when Helm runs it
  rules        its rights in the whole cluster
  localRules   optional, its rights in the release's namespace
*/}}
{{- define "trimtab.hook" -}}
{{- $command := first .args -}}
{{- $name := printf "%s-%s" (include "trimtab.fullname" .root) $command -}}
{{- $annotations := dict "helm.sh/hook" .events "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{- $common := dict "root" .root "component" $command "annotations" $annotations "accounts" (list $name) -}}
{{- include "trimtab.account" (merge (dict "name" $name) $common) }}
{{- include "trimtab.grant" (merge (dict "name" $command "rules" .rules) $common) }}
{{- if .localRules }}
{{- include "trimtab.grant" (merge (dict "name" $command "rules" .localRules "namespace" .root.Release.Namespace) $common) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" (list .root $command) | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-weight: "1"
    # One that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      labels: {{- include "trimtab.labelsWith" (list .root $command .root.Values.podLabels) | nindent 8 }}
      {{- with .root.Values.hooks.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "trimtab.pod" .root | nindent 6 }}
      containers:
        - args: {{- toYaml .args | nindent 12 }}
          {{- include "trimtab.container" .root | nindent 10 }}
{{- end -}}
