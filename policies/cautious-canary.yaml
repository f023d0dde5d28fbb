# One app, a person's approval, then a growing share. The first failure halts the rollout.
apiVersion: shadowshift.dev/v1alpha1
kind: MigrationPolicy
metadata:
  name: cautious-canary
spec:
  waves:
    - { name: canary, count: 1, soakSeconds: 600, approval: true }
    - { percent: 10, soakSeconds: 600 }
    - { percent: 50, soakSeconds: 600 }
    - { percent: 100, soakSeconds: 600 }
  # Add a gate on your own kind's status, such as `observed && target.status.ready`, or on the app's error rate.
  gates:
    # Remove this for an operator that writes nothing when it agrees with the copied status,
    # and keeps no observedGeneration.
    - name: seen-by-operator
      expression: observed || !has(target.status)
    - name: children-kept
      expression: lostChildren == 0
    - name: deployments-available
      expression: >-
        children.all(c, c.kind != 'Deployment' ||
          c.?status.?availableReplicas.orValue(0) >= c.spec.replicas)
  maxFailures: 0
  maxConcurrent: 2
