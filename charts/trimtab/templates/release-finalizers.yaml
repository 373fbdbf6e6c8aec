{{- with (include "trimtab.controllers" . | fromYaml).finalizerpolicy }}
{{- $name := include "trimtab.fullname" $ }}
{{- $args := list "release-finalizers" (printf "--stop-deployment=%s/%s" $.Release.Namespace $name) }}
{{- $rules := concat .rules (include "trimtab.finalizedRules" $ | fromYamlArray) }}
{{- $stopping := list
  (dict "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list $name) "verbs" (list "get"))
  (dict "apiGroups" (list "apps") "resources" (list "deployments/scale") "resourceNames" (list $name) "verbs" (list "get" "patch"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list"))
}}
{{- /* The controllers share one account, so a policy can mark what any of them may patch. */}}
{{- range include "trimtab.controllers" $ | fromYaml }}
{{- range .rules }}
{{- if and (has "patch" .verbs) (has "list" .verbs) }}
{{- $rules = append $rules (set (deepCopy .) "verbs" (without .verbs "create" "delete" "deletecollection" "update" "watch")) }}
{{- end }}
{{- end }}
{{- end }}
{{- include "trimtab.hook" (dict "root" $ "args" $args "events" "pre-delete" "rules" $rules "localRules" $stopping) }}
{{- end }}
