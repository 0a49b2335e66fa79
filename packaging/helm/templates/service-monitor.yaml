{{- if .Values.serviceMonitor.enabled }}
{{- /* A Service of its own, so that a load balancer never gets the monitoring port. */}}
{{- $name := printf "%s-metrics" (include "mcp.name" . | trunc 55 | trimSuffix "-") }}
apiVersion: v1
kind: Service
metadata:
  {{- set (include "mcp.metadata" . | fromYaml) "name" $name | toYaml | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "mcp.selector" . | nindent 4 }}
  ports:
    - {name: monitoring, port: {{ .Values.ports.monitoring }}, targetPort: monitoring}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "mcp.selector" . | nindent 6 }}
  endpoints:
    - port: monitoring
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- /* The job that the alert rules name. */}}
      relabelings:
        - {action: replace, targetLabel: job, replacement: clickhouse-mcp}
{{- end }}
