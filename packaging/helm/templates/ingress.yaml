{{- $ingress := .Values.ingress }}
{{- if $ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- /* Not /, since /metrics and /health need no token. */}}
          {{- $paths := dict "/mcp" "Prefix" }}
          {{- if .Values.exports.enabled }}{{ $_ := set $paths "/exports" "Prefix" }}{{ end }}
          {{- /* Some controllers refuse a dot in a path of any other type. */}}
          {{- if .Values.auth.oidc.issuer }}{{ $_ := set $paths "/.well-known/oauth-protected-resource" "ImplementationSpecific" }}{{ end }}
          {{- range $path, $type := $paths }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend: {service: {name: {{ include "mcp.name" $ | quote }}, port: {name: mcp}}}
          {{- end }}
{{- end }}
