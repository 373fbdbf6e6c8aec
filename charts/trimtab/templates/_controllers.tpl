{{/* Takes (list $ VALUE-NAME TERM), and gives the controller's own name, by whichever alias. */}}
{{- define "trimtab.canonical" -}}
{{- $catalog := (first .).Files.Get "generated/catalog.yaml" | fromYaml -}}
{{- $name := get $catalog.spellings (last . | trimPrefix "-") -}}
{{- if not $name -}}
{{- fail (printf "%s has the unknown controller %q: choose from %s" (index . 1) (last .) (keys $catalog.controllers | sortAlpha | join ", ")) -}}
{{- end -}}
{{ $name }}
{{- end -}}

{{/* The controllers that the values select, as YAML: for each name, its entry in the catalog. */}}
{{- define "trimtab.controllers" -}}
{{- $all := (.Files.Get "generated/catalog.yaml" | fromYaml).controllers -}}
{{- $chosen := dict -}}
{{- $named := list -}}
{{- $excluded := list -}}
{{- range .Values.controllers -}}
  {{- if eq . "*" -}}
    {{- fail "controllers has \"*\", which replaces kube-controller-manager, and Trimtab's own pods depend on that: name the controllers, or run `trimtab run` outside the cluster" -}}
  {{- else if eq . "trimtab" -}}
    {{- range $name, $entry := $all -}}
      {{- if not $entry.builtIn }}{{ $_ := set $chosen $name $entry }}{{ end -}}
    {{- end -}}
  {{- else if hasPrefix "-" . -}}
    {{- $excluded = append $excluded (include "trimtab.canonical" (list $ "controllers" .)) -}}
  {{- else -}}
    {{- $named = append $named (include "trimtab.canonical" (list $ "controllers" .)) -}}
  {{- end -}}
{{- end -}}
{{- range $named -}}
  {{- if has . $excluded -}}
    {{- fail (printf "controllers turns %s both on and off: keep one of the two" .) -}}
  {{- else if not (hasKey $all .) -}}
    {{- fail (printf "controllers has %s, which Trimtab lacks: leave that to kube-controller-manager" .) -}}
  {{- end -}}
  {{- $_ := set $chosen . (get $all .) -}}
{{- end -}}
{{- range $excluded }}{{ $_ := unset $chosen . }}{{ end -}}
{{- if not $chosen }}{{ fail "controllers turns nothing on: name controllers, or start it with \"trimtab\"" }}{{ end -}}
{{ toYaml $chosen }}
{{- end -}}

{{/* The rules that finalizerPolicy.resources asks for, as a YAML list. */}}
{{- define "trimtab.finalizedRules" -}}
{{- $rules := list -}}
{{- range .Values.finalizerPolicy.resources -}}
{{- $rules = append $rules (dict "apiGroups" (list .apiGroup) "resources" .resources "verbs" (list "get" "list" "patch" "watch")) -}}
{{- end -}}
{{ toYaml $rules }}
{{- end -}}
