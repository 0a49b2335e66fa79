{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* No pod is ready while ClickHouse is down, which must not stop a node from draining. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "mcp.selector" . | nindent 6 }}
{{- end }}
