{{- define "shop.pods" -}}
selector:
  matchLabels: {app: {{ .app }}}
template:
  metadata:
    labels: {app: {{ .app }}}
  spec:
    containers:
      - name: main
        image: {{ .values.image | quote }}
{{- end }}
