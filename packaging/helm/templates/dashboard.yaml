{{- if .Values.dashboard.enabled }}
{{- $dashboard := .Files.Get "files/dashboard.json" }}
{{- $_ := required "files/dashboard.json must be a symbolic link. Use the packed chart, or clone with core.symlinks=true." (fromJson $dashboard).panels }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  clickhouse-mcp.json: |
    {{- $dashboard | trim | nindent 4 }}
{{- end }}
