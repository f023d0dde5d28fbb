image:
  # Required. No image is published: build deploy/Dockerfile and push it to your registry.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads and the others stand by.
replicas: 2

controller:
  # Run only the Migrations and Registrations with these labels. Install one release per selector.
  watchLabelSelector: ""
  # More flags for `shadowshift controller`, such as --kube-api-qps=100.
  extraArgs: []
  extraEnv: []

crds:
  # The CRDs are upgraded with the release and are never deleted by it.
  # Turn this off if `shadowshift install` or another release manages them.
  install: true

rbac:
  # The controller's own rights, and the roles for teams. Each Migration needs more: see `shadowshift rbac`.
  create: true

serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

podDisruptionBudget:
  enabled: true

metrics:
  # Serves /metrics and the read-only status page, without authentication, on a ClusterIP Service.
  enabled: true
  serviceMonitor:
    # This and `alerts` need the Prometheus Operator's CRDs.
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  dashboard:
    # A ConfigMap for Grafana's dashboard sidecar.
    enabled: false
    labels:
      grafana_dashboard: "1"

podAnnotations: {}
podLabels: {}
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: prefer a different node for each replica.
affinity: {}
