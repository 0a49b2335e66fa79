# Required. No image is published: build the Dockerfile, push it, and give its name and tag here.
image: ""
imagePullSecrets: []
replicas: 1
# In place of RELEASE-clickhouse-mcp, as the name of each resource.
fullnameOverride: ""

# Each secret below is either a `value`, which goes in a Secret that the chart makes, or the `key` of
# an `existingSecret`.

clickhouse:
  # Required. The HTTP interface. Several, comma-separated, are replicas.
  url: ""
  user: ""
  database: ""
  password: {value: "", existingSecret: "", key: password}
  # PEM authorities, in place of the image's.
  caCert: {value: "", existingSecret: "", key: ca.crt}

# A token or scopes are required.
auth:
  # Gives full read access.
  token: {value: "", existingSecret: "", key: token}
  # The `value` is a map from key to scope, or its JSON as text.
  scopes: {value: null, existingSecret: "", key: scopes.json}
  # Accepts JWTs, which name scopes.
  oidc: {issuer: "", audience: "", scopeClaim: "", scopePrefix: "", requestScopes: ""}

# The TOML file of named connections and defined tools.
config: {value: "", existingSecret: "", key: config.toml}

# A Secret with tls.crt and tls.key, to serve HTTPS from the pod itself.
tls: {existingSecret: ""}

# Seconds between looks for changed scopes, defined tools and certificates.
reloadInterval: 10

# Host headers to accept, beside the Service's names, the pod's address and the Ingress's host.
allowedHosts: []
# Web pages that may call, such as https://app.example.com. If none is listed, those on localhost may.
allowedOrigins: []
clusterDomain: cluster.local

# "::" on an IPv6 cluster.
bindHost: 0.0.0.0
ports: {mcp: 3001, monitoring: 9464}

# /health takes a pod out of the Service while ClickHouse is down. /live leaves it in.
readinessPath: /health

shutdown:
  # A stopping pod serves on for this long, while proxies learn that it is going.
  delaySeconds: 5
  # Then its calls get this long to finish. By default, that is as long as a call may take.
  drainSeconds: 30

exports:
  enabled: false
  diskBytes: 10000000000
  # Without a claim, files last as long as their pod. Several replicas need a ReadWriteMany one.
  existingClaim: ""

# A claim on which each pod writes an audit log, named after the pod.
audit: {existingClaim: ""}

# Any other variable of docs/configuration.md, such as {CLICKHOUSE_MCP_QUERY_TIMEOUT: 60}.
env: {}
# For secret variables, such as a named connection's `password_env`.
envFrom: []
extraVolumes: []
extraVolumeMounts: []

service:
  type: ClusterIP
  annotations: {}

ingress:
  # Setting it makes the Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# These two need the Prometheus Operator.
serviceMonitor: {enabled: false, interval: 15s, labels: {}}
prometheusRule: {enabled: false, labels: {}}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

# 65532 is the image's user.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# {type: Recreate} suits a claim that only one node can mount.
strategy: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
