apiVersion: shadowshift.dev/v1alpha1
kind: Migration
metadata:
  name: caches
spec:
  resources:
    - from: { apiVersion: inplace.example.com/v1, kind: Cache }
      to:
        - apiVersion: inplace.example.com/v2
          transform:
            - move: { from: spec.size, to: spec.replicas }
            - move: { from: 'spec.ports[*].num', to: 'spec.ports[*].number' }
            - drop: 'spec.ports[*].comment'
            - set: { path: spec.url, expression: "self.spec.?host.optMap(host, 'redis://' + host)" }
            - drop: spec.host
            - drop: spec.legacy
            - move: { from: status.up, to: status.ready }
          reverse:
            - set: { path: spec.host, expression: "target.spec.?url.optMap(url, url.replace('redis://', ''))" }
  # Required in every Migration. In place there is no standby side, so nothing reads it.
  operators:
    source: { standby: None }
    target: { standby: None }
