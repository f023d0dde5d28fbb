{{- $metrics := .Values.metrics }}
{{- if $metrics.enabled }}
apiVersion: v1
kind: Service
{{ include "shadowshift.metadata" . }}
spec:
  selector:
    {{- include "shadowshift.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- else if $metrics.serviceMonitor.enabled }}
{{- fail "metrics.serviceMonitor.enabled needs metrics.enabled" }}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "shadowshift.metadata" . }}
    {{- with $metrics.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "shadowshift.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      {{- range $field := list "relabelings" "metricRelabelings" }}
      {{- with get $metrics.serviceMonitor $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- if $metrics.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "shadowshift.metadata" . }}
    {{- with $metrics.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "generated/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "shadowshift.metadata" . }}
    {{- with $metrics.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{- (.Files.Glob "generated/*.json").AsConfig | nindent 2 }}
{{- end }}
