{{- include "mcp.refusals" . }}
{{- $v := .Values }}
{{- $files := include "mcp.files" . | trim }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "mcp.metadata" . | nindent 2 }}
spec:
  replicas: {{ $v.replicas }}
  strategy: {{ toJson $v.strategy }}
  selector:
    matchLabels:
      {{- include "mcp.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "mcp.selector" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/start-up" (include "mcp.startUpChecksum" .)) $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- /* A Service named clickhouse-mcp would add variables that look like misspelt settings. */}}
      enableServiceLinks: false
      {{- /* The last 10 s are for stopping queries, and for the last answers, audit lines and spans. */}}
      terminationGracePeriodSeconds: {{ add $v.shutdown.delaySeconds $v.shutdown.drainSeconds 10 }}
      securityContext:
        {{- toYaml $v.podSecurityContext | nindent 8 }}
      {{- range $field, $value := pick $v "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: server
          image: {{ quote $v.image }}
          args: [--http]
          env:
            {{- include "mcp.environment" . | nindent 12 }}
          {{- with $v.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: mcp, containerPort: {{ $v.ports.mcp }}}
            - {name: monitoring, containerPort: {{ $v.ports.monitoring }}}
          {{- /* The monitoring port is plain HTTP, and stays open while calls drain. */}}
          startupProbe:
            httpGet: {path: /live, port: monitoring}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /live, port: monitoring}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: {{ quote $v.readinessPath }}, port: monitoring}
            periodSeconds: 5
            {{- /* The server waits 2 s for ClickHouse's ping. */}}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: {{ $v.shutdown.delaySeconds }}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $v.resources | nindent 12 }}
          securityContext:
            {{- toYaml $v.securityContext | nindent 12 }}
          {{- $hasVolumes := or $files $v.exports.enabled $v.audit.existingClaim $v.extraVolumes $v.extraVolumeMounts }}
          {{- if $hasVolumes }}
          volumeMounts:
            {{- /* A whole folder, since a file mounted by subPath never changes. */}}
            {{- if $files }}
            - {name: files, mountPath: /etc/clickhouse-mcp, readOnly: true}
            {{- end }}
            {{- if $v.exports.enabled }}
            - {name: exports, mountPath: /var/lib/clickhouse-mcp}
            {{- end }}
            {{- if $v.audit.existingClaim }}
            - {name: audit, mountPath: /var/log/clickhouse-mcp}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with $files }}
        - name: files
          projected:
            {{- /* 0440: for the pod's fsGroup. */}}
            defaultMode: 288
            sources:
              {{- . | nindent 14 }}
        {{- end }}
        {{- if $v.exports.enabled }}
        - name: exports
          {{- with $v.exports.existingClaim }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          {{- /* A tenth to spare, so that the server refuses an export before the pod is evicted. */}}
          emptyDir: {sizeLimit: {{ div (mul $v.exports.diskBytes 11) 10 | quote }}}
          {{- end }}
        {{- end }}
        {{- with $v.audit.existingClaim }}
        - name: audit
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- range $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
          {{- end }}
