{{- define "mcp.environment" -}}
{{- $v := .Values -}}
{{- $sources := include "mcp.secretSources" . | fromJson -}}
{{- $file := dict -}}
{{- range $name := keys $sources -}}
  {{- $_ := set $file $name (printf "/etc/clickhouse-mcp/%s" $name) -}}
{{- end -}}

{{- $service := include "mcp.name" . -}}
{{- $inNamespace := printf "%s.%s" $service .Release.Namespace -}}
{{- /* The last two are for `kubectl port-forward`. */ -}}
{{- $hosts := list $service $inNamespace (printf "%s.svc" $inNamespace) (printf "%s.svc.%s" $inNamespace $v.clusterDomain) "$(POD_IP)" "localhost" "127.0.0.1" -}}
{{- $hosts = concat $hosts (list $v.ingress.host) $v.allowedHosts | compact -}}

{{- /* These name other variables, which Kubernetes fills in. */ -}}
{{- $expanded := dict
  "CLICKHOUSE_MCP_ALLOWED_HOSTS" (join "," $hosts)
  "CLICKHOUSE_MCP_AUDIT_LOG" (and $v.audit.existingClaim "/var/log/clickhouse-mcp/$(POD_NAME).jsonl")
-}}
{{- $plain := dict
  "CLICKHOUSE_URL" $v.clickhouse.url
  "CLICKHOUSE_USER" $v.clickhouse.user
  "CLICKHOUSE_DATABASE" $v.clickhouse.database
  "CLICKHOUSE_CA_CERT" (get $file "ca.crt")
  "MCP_AUTH_SCOPES_FILE" (get $file "scopes.json")
  "CLICKHOUSE_MCP_CONFIG" (get $file "config.toml")
  "CLICKHOUSE_MCP_TLS_CERT" (and $v.tls.existingSecret "/etc/clickhouse-mcp/tls.crt")
  "CLICKHOUSE_MCP_TLS_KEY" (and $v.tls.existingSecret "/etc/clickhouse-mcp/tls.key")
  "CLICKHOUSE_MCP_OIDC_ISSUER" $v.auth.oidc.issuer
  "CLICKHOUSE_MCP_OIDC_AUDIENCE" $v.auth.oidc.audience
  "CLICKHOUSE_MCP_OIDC_SCOPE_CLAIM" $v.auth.oidc.scopeClaim
  "CLICKHOUSE_MCP_OIDC_SCOPE_PREFIX" $v.auth.oidc.scopePrefix
  "CLICKHOUSE_MCP_OIDC_REQUEST_SCOPES" $v.auth.oidc.requestScopes
  "CLICKHOUSE_MCP_BIND_HOST" $v.bindHost
  "CLICKHOUSE_MCP_BIND_PORT" $v.ports.mcp
  "CLICKHOUSE_MCP_METRICS_PORT" $v.ports.monitoring
  "CLICKHOUSE_MCP_ALLOWED_ORIGINS" (join "," $v.allowedOrigins)
  "CLICKHOUSE_MCP_RELOAD_INTERVAL" $v.reloadInterval
  "CLICKHOUSE_MCP_SHUTDOWN_TIMEOUT" $v.shutdown.drainSeconds
  "CLICKHOUSE_MCP_EXPORT_DIR" (ternary "/var/lib/clickhouse-mcp/exports" "" $v.exports.enabled)
  "CLICKHOUSE_MCP_EXPORT_DISK_BYTES" (ternary $v.exports.diskBytes "" $v.exports.enabled)
-}}
{{- $secret := dict
  "CLICKHOUSE_PASSWORD" (get $sources "password")
  "CLICKHOUSE_MCP_AUTH_TOKEN" (get $sources "token")
-}}
{{- range $name, $value := $v.env -}}
  {{- if or (hasKey $expanded $name) (hasKey $plain $name) (hasKey $secret $name) -}}
    {{- fail (printf "The chart sets %s itself. Remove it from `env`, and use its value in values.yaml." $name) -}}
  {{- end -}}
  {{- $_ := set $plain $name $value -}}
{{- end -}}

- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- range $name, $value := $expanded }}
{{- with $value }}
- name: {{ $name }}
  value: {{ quote . }}
{{- end }}
{{- end }}
{{- range $name, $value := $plain }}
{{- /* As JSON, a large number has no exponent. Kubernetes reads `$$` as `$`. */}}
{{- with ternary $value (toJson $value) (kindIs "string" $value) }}
- name: {{ quote $name }}
  value: {{ replace "$" "$$" . | quote }}
{{- end }}
{{- end }}
{{- range $name, $source := $secret }}
{{- with $source }}
- name: {{ $name }}
  valueFrom: {secretKeyRef: {{ toJson . }}}
{{- end }}
{{- end }}
{{- end }}
