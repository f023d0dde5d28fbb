name: traits become objects, and edits to them roll back
source:
  metadata: {name: storefront, labels: {team: shop}, annotations: {owner: shop}}
  spec:
    components:
      - componentName: web
        instanceName: storefront-web
        traits:
          - name: rollout
            properties: [{name: batches, value: "3"}]
  status: {phase: Ready}
edit:
  - spec:
      components:
        - componentName: web
          traits:
            - trait:
                apiVersion: core.oam.dev/v1alpha2
                kind: RolloutTrait
                metadata: {name: rollout}
                spec: {batches: "5"}
  - spec: {workload: {metadata: {name: web-2}}}
targets:
  - apiVersion: core.oam.dev.shadow.dev/v1alpha2
    kind: ApplicationConfiguration
    metadata:
      name: storefront
      labels:
        team: shop
      annotations:
        owner: shop
    spec:
      components:
        - componentName: web
          traits:
            - trait:
                metadata:
                  name: rollout
                apiVersion: core.oam.dev/v1alpha2
                kind: RolloutTrait
                spec:
                  batches: "3"
    status:
      status: Ready
  - apiVersion: core.oam.dev.shadow.dev/v1alpha2
    kind: Component
    metadata:
      name: web
    spec:
      workload:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: storefront-web
rolledBack:
  metadata:
    labels:
      team: shop
    annotations:
      owner: shop
  spec:
    components:
      - componentName: web
        instanceName: web-2
        traits:
          - name: rollout
            properties:
              - name: batches
                value: "5"
  status:
    phase: Ready
