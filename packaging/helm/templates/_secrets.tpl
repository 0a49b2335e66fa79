{{/* Each secret, by its key in the Secret that the chart makes, which is also its file's name. */}}
{{- define "mcp.secrets" -}}
{{- $v := .Values -}}
{{- dict "password" $v.clickhouse.password "token" $v.auth.token "ca.crt" $v.clickhouse.caCert "scopes.json" $v.auth.scopes "config.toml" $v.config | toJson -}}
{{- end }}

{{/* The Secret's name and key for each secret that is set. */}}
{{- define "mcp.secretSources" -}}
{{- $sources := dict -}}
{{- range $key, $secret := include "mcp.secrets" . | fromJson -}}
  {{- if $secret.existingSecret -}}
    {{- $_ := set $sources $key (dict "name" $secret.existingSecret "key" $secret.key) -}}
  {{- else if $secret.value -}}
    {{- $_ := set $sources $key (dict "name" (include "mcp.name" $) "key" $key) -}}
  {{- end -}}
{{- end -}}
{{- toJson $sources -}}
{{- end }}

{{/* The sources of the volume at /etc/clickhouse-mcp. */}}
{{- define "mcp.files" -}}
{{- range $path, $source := pick (include "mcp.secretSources" . | fromJson) "ca.crt" "scopes.json" "config.toml" }}
- secret:
    name: {{ $source.name | quote }}
    items: [{key: {{ $source.key | quote }}, path: {{ $path }}}]
{{- end }}
{{- with .Values.tls.existingSecret }}
- secret:
    name: {{ quote . }}
    items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end }}
{{- end }}

{{/* Changes with the values that the server reads only at start-up. */}}
{{- define "mcp.startUpChecksum" -}}
{{- $v := .Values -}}
{{- $config := fromToml $v.config.value -}}
{{- $connections := ternary $v.config.value $config.connections (hasKey $config "Error") -}}
{{- list $v.clickhouse.password.value $v.clickhouse.caCert.value $v.auth.token.value $connections | toJson | sha256sum -}}
{{- end }}
