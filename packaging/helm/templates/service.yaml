apiVersion: v1
kind: Service
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "mcp.selector" . | nindent 4 }}
  ports:
    - name: mcp
      port: {{ .Values.ports.mcp }}
      targetPort: mcp
      appProtocol: {{ if .Values.tls.existingSecret }}https{{ else }}http{{ end }}
