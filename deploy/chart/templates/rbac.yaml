{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "shadowshift.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shadowshift.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $name := include "shadowshift.fullname" . }}
{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- range $role := list "controller" "team" "viewer" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "shadowshift.labels" $ | nindent 4 }}
rules:
  {{- get $rules $role | toYaml | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-controller
  labels:
    {{- include "shadowshift.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-controller}
subjects:
  - {kind: ServiceAccount, name: {{ include "shadowshift.serviceAccount" . }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "shadowshift.metadata" . }}
rules:
  {{- toYaml $rules.election | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "shadowshift.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "shadowshift.serviceAccount" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
