{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/alerts.yml" | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- required "files/alerts.yml must be a symbolic link. Use the packed chart, or clone with core.symlinks=true." $rules.groups | toYaml | nindent 4 }}
{{- end }}
