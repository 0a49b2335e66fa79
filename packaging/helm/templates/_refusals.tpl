{{/* Stops at values that would give an open or a broken server. */}}
{{- define "mcp.refusals" -}}
{{- $v := .Values -}}
{{- if not $v.image -}}
  {{- fail "Set `image`. No image is published, so build the Dockerfile and push it to your own registry." -}}
{{- end -}}
{{- if not $v.clickhouse.url -}}
  {{- fail "Set `clickhouse.url` to ClickHouse's HTTP interface, such as http://clickhouse:8123." -}}
{{- end -}}
{{- if contains "@" $v.clickhouse.url -}}
  {{- fail "`clickhouse.url` is not kept secret. Move its login to `clickhouse.user` and `clickhouse.password`." -}}
{{- end -}}
{{- $hasScopes := or $v.auth.scopes.value $v.auth.scopes.existingSecret -}}
{{- if and $v.auth.oidc.issuer (not (and $hasScopes $v.auth.oidc.audience)) -}}
  {{- fail "`auth.oidc.issuer` needs `auth.oidc.audience`, and `auth.scopes` for tokens to name." -}}
{{- end -}}
{{- if not (or $hasScopes $v.auth.token.value $v.auth.token.existingSecret) -}}
  {{- fail "No authentication is set. Give `auth.token` or `auth.scopes` a `value` or an `existingSecret`." -}}
{{- end -}}
{{- range $name, $secret := include "mcp.secrets" . | fromJson -}}
  {{- if and $secret.value $secret.existingSecret -}}
    {{- fail (printf "The %s has both a `value` and an `existingSecret`. Keep one." $name) -}}
  {{- end -}}
{{- end -}}
{{- if and $v.exports.enabled (gt (int $v.replicas) 1) (not $v.exports.existingClaim) -}}
  {{- fail "A link to an export may reach any replica. Set `exports.existingClaim` to a ReadWriteMany claim." -}}
{{- end -}}
{{- end }}
