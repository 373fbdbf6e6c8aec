{{- if .Values.prometheusRule.enabled }}
{{- $ours := include "trimtab.series" . }}
{{- /* A standby's queues stand still and some of its watches are closed. */}}
{{- $exceptStandbys := printf "unless on (instance) leader_election_master_status{%s} == 0" $ours -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "trimtab.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labelsWith" (list . "metrics" .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    - name: trimtab
      rules:
        - alert: TrimtabDown
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 5m
          labels:
            severity: critical
            namespace: {{ .Release.Namespace | quote }}
            job: {{ include "trimtab.fullname" . }}
          annotations:
            summary: No replica of Trimtab answers.
            description: Look at its pods, and at the scrape's error in Prometheus.
        {{- if .Values.leaderElection.enabled }}
        - alert: TrimtabNoLeader
          expr: max by (namespace, job) (leader_election_master_status{ {{- $ours -}} }) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: Trimtab has no leader, so nothing is reconciled.
            description: The log says whether it is paused or cannot update its Lease.
        {{- end }}
        - alert: TrimtabCacheNotSynced
          expr: trimtab_cache_synced{ {{- $ours -}} } == 0 {{ $exceptStandbys }}
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Trimtab cannot list {{ "{{ $labels.kind }}" }}.
            description: The log has the server's answer. Usually a right or a CRD is missing.
        - alert: TrimtabReconcilesFailing
          expr: >-
            sum by (namespace, job, controller)
            (rate(controller_reconcile_total{ {{- $ours }}, result="error"}[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Trimtab's {{ "{{ $labels.controller }}" }} controller keeps failing.
            description: The log names the objects. Usually quota, admission or RBAC refuses a write.
        - alert: TrimtabQueueBacklog
          expr: workqueue_depth{ {{- $ours -}} } > 100 {{ $exceptStandbys }}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Trimtab's {{ "{{ $labels.controller }}" }} controller is falling behind.
            description: Check its CPU, --kube-api-qps, and whether the API server answers 429.
{{- end }}
