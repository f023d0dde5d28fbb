{{- $webhook := .Values.conversionWebhook }}
{{- if $webhook.resources }}
{{- $name := include "shadowshift.conversion.name" . }}
apiVersion: apps/v1
kind: Deployment
{{ include "shadowshift.conversion.metadata" . }}
spec:
  replicas: {{ $webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "shadowshift.conversion.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "shadowshift.conversion.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/migration" (sha256sum $webhook.migration)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: webhook
          image: {{ include "shadowshift.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - conversion-webhook
            - --bind-address=:9443
            - --service={{ .Release.Namespace }}/{{ $name }}
            {{- range include "shadowshift.conversion.crds" . | fromJsonArray }}
            - --crd-name={{ . }}
            {{- end }}
            {{- if $webhook.migration }}
            - --filename=/etc/shadowshift/rules/migration.yaml
            {{- end }}
            {{- if $webhook.tlsSecret }}
            - --tls-cert-file=/etc/shadowshift/tls/tls.crt
            - --tls-key-file=/etc/shadowshift/tls/tls.key
            - --tls-ca-file=/etc/shadowshift/tls/ca.crt
            {{- else }}
            - --ca-secret={{ $name }}
            {{- end }}
          ports:
            - {name: https, containerPort: 9443}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 10
          lifecycle:
            # The API server goes on calling a Pod for a moment after it has left the Service.
            preStop: {sleep: {seconds: 5}}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            {{- if $webhook.migration }}
            - {name: rules, mountPath: /etc/shadowshift/rules}
            {{- end }}
            {{- if $webhook.tlsSecret }}
            - {name: tls, mountPath: /etc/shadowshift/tls}
            {{- end }}
      volumes:
        {{- if $webhook.migration }}
        - {name: rules, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- with $webhook.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "shadowshift.conversion.selectorLabels" . | nindent 14 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
{{ include "shadowshift.conversion.metadata" . }}
    shadowshift.dev/conversion-webhook: "true"
spec:
  selector:
    {{- include "shadowshift.conversion.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
{{- with $webhook.migration }}
---
apiVersion: v1
kind: ConfigMap
{{ include "shadowshift.conversion.metadata" $ }}
data:
  migration.yaml: {{ toJson . }}
{{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "shadowshift.conversion.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "shadowshift.conversion.selectorLabels" . | nindent 6 }}
{{- end }}
---
# A webhook cannot tell a write from a read, so this refuses the write that would store an object without some values.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      {{- range $webhook.resources }}
      {{- $parts := splitn "." 3 . }}
      - apiGroups: [{{ quote $parts._2 }}]
        apiVersions: [{{ quote $parts._1 }}]
        resources: [{{ quote $parts._0 }}]
        operations: [CREATE, UPDATE]
      {{- end }}
  validations:
    - expression: >-
        !has(object.metadata.annotations) || object.metadata.annotations.all(key,
        !key.startsWith('shadowshift.dev/kept-') || object.metadata.annotations[key] != 'too-large')
      message: the fields that only the old version has are too large to be kept in an annotation; shrink or remove them
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
