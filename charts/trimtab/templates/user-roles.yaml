{{- /* The policies act on the whole cluster, so they are left to its administrators. */ -}}
{{- range $role := list "view" "edit" }}
{{- $rules := list }}
{{- range include "trimtab.controllers" $ | fromYaml }}{{ $rules = concat $rules (get . $role | default list) }}{{ end }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "trimtab.rolePrefix" $ }}:{{ $role }}
  labels:
    {{- include "trimtab.labels" (list $ "user-role") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules: {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
