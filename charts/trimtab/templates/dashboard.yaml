{{- if .Values.grafanaDashboard.enabled }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "dashboard-panels.yaml" | replace "RELEASE" (include "trimtab.series" .) | fromYamlArray }}
{{- $panels = append $panels (dict
  "id" (add1 $index)
  "type" "timeseries"
  "title" $panel.title
  "datasource" $source
  "gridPos" (dict "w" 8 "h" 8 "x" (mul 8 (mod $index 3)) "y" (mul 8 (div $index 3)))
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)
  "targets" (list (dict "refId" "A" "datasource" $source "expr" $panel.query "legendFormat" $panel.legend))
) }}
{{- end }}
{{- $installation := include "trimtab.installation" . }}
{{- $dashboard := dict
  "uid" (printf "trimtab-%s" (sha256sum $installation | trunc 12))
  "title" (printf "Trimtab: %s/%s" .Release.Namespace .Release.Name)
  "tags" (list "trimtab")
  "schemaVersion" 39
  "refresh" "1m"
  "time" (dict "from" "now-3h" "to" "now")
  "templating" (dict "list" (list (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus")))
  "panels" $panels
-}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labelsWith" (list . "metrics" .Values.grafanaDashboard.labels) | nindent 4 }}
data:
  # Grafana's sidecar writes all dashboards into one directory, under these keys.
  {{ $installation }}.json: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
