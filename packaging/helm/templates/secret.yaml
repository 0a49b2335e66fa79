{{- $data := dict }}
{{- range $key, $secret := include "mcp.secrets" . | fromJson }}
  {{- with $secret.value }}
    {{- $_ := set $data $key (ternary . (toJson .) (kindIs "string" .) | b64enc) }}
  {{- end }}
{{- end }}
{{- if $data }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
