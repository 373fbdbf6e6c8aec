{{- with (include "trimtab.controllers" . | fromYaml).finalizerpolicy }}
{{- $name := include "trimtab.fullname" $ }}
{{- $args := list "release-finalizers" (printf "--stop-deployment=%s/%s" $.Release.Namespace $name) }}
{{- /* By the Leases it makes sure that no other installation would put the finalizers back. */}}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "list") }}
{{- $rules := concat .rules (list $leases) (include "trimtab.finalizedRules" $ | fromYamlArray) }}
{{- $stopping := list
  (dict "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list $name) "verbs" (list "get"))
  (dict "apiGroups" (list "apps") "resources" (list "deployments/scale") "resourceNames" (list $name) "verbs" (list "get" "patch"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list"))
}}
{{- include "trimtab.hook" (dict "root" $ "args" $args "events" "pre-delete" "rules" $rules "localRules" $stopping) }}
{{- end }}
