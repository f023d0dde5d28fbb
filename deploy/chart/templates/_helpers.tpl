{{- define "shadowshift.fullname" -}}
{{- ternary .Release.Name (printf "%s-shadowshift" .Release.Name) (contains "shadowshift" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "shadowshift.selectorLabels" -}}
app.kubernetes.io/name: shadowshift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "shadowshift.labels" -}}
{{ include "shadowshift.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Ends inside `labels`, so that a template can add its own. */}}
{{- define "shadowshift.metadata" -}}
metadata:
  name: {{ include "shadowshift.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shadowshift.labels" . | nindent 4 }}
{{- end -}}

{{- define "shadowshift.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "shadowshift.fullname" .) -}}
{{- end -}}
