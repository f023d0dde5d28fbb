# Every app as soon as it is verified, with no gates. For test clusters and rehearsals.
apiVersion: shadowshift.dev/v1alpha1
kind: MigrationPolicy
metadata:
  name: all-at-once
spec:
  waves:
    - percent: 100
  maxConcurrent: 32
