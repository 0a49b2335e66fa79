{{- define "mcp.name" -}}
{{- $usual := ternary .Release.Name (printf "%s-clickhouse-mcp" .Release.Name) (contains "clickhouse-mcp" .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "mcp.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Ends with the labels, so that a caller can add to them. */}}
{{- define "mcp.metadata" -}}
name: {{ include "mcp.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "mcp.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}
