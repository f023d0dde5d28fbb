# Everything outside production, a person's approval, then production with a canary of its own.
# Production is every namespace, or AppMigration, that is labelled environment=production.
apiVersion: shadowshift.dev/v1alpha1
kind: MigrationPolicy
metadata:
  name: production-last
spec:
  waves:
    - name: non-production
      selector:
        matchExpressions:
          - { key: environment, operator: NotIn, values: [production] }
      soakSeconds: 3600
      approval: true
    - name: production-canary
      selector:
        matchLabels: { environment: production }
      count: 1
      soakSeconds: 3600
    - { name: production, percent: 100, soakSeconds: 600 }
  gates:
    # Remove this for an operator that writes nothing when it agrees with the copied status,
    # and keeps no observedGeneration.
    - name: seen-by-operator
      expression: observed || !has(target.status)
    - name: children-kept
      expression: lostChildren == 0
