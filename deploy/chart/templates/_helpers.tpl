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

{{- define "shadowshift.conversion.name" -}}
{{- include "shadowshift.fullname" . | trunc 52 | trimSuffix "-" }}-conversion
{{- end -}}

{{/* Another name than the controller's, so that neither's selectors match the other's Pods. */}}
{{- define "shadowshift.conversion.selectorLabels" -}}
app.kubernetes.io/name: shadowshift-conversion
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "shadowshift.conversion.metadata" -}}
metadata:
  name: {{ include "shadowshift.conversion.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shadowshift.labels" . | nindent 4 }}
{{- end -}}

{{/* The names of the CRDs in conversionWebhook.resources, as a JSON list. */}}
{{- define "shadowshift.conversion.crds" -}}
{{- $names := list }}
{{- range .Values.conversionWebhook.resources }}
{{- $parts := splitn "." 3 . }}
{{- $names = append $names (printf "%s.%s" $parts._0 $parts._2) }}
{{- end }}
{{- uniq $names | toJson }}
{{- end -}}

{{- define "shadowshift.image" -}}
{{- required "image.repository is required: build deploy/Dockerfile, push it, and name it here" .Values.image.repository -}}
{{- if .Values.image.digest }}@{{ .Values.image.digest }}{{ else }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end -}}
