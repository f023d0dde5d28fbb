apiVersion: shadowshift.dev/v1alpha1
kind: Migration
metadata:
  name: oam
spec:
  resources:
    - from: {apiVersion: core.oam.dev/v1alpha1, kind: ApplicationConfiguration}
      to:
        - apiVersion: core.oam.dev.shadow.dev/v1alpha2
          transform:
            # Each trait becomes an embedded object.
            - move:
                from: spec.components[*].traits[*].name
                to: spec.components[*].traits[*].trait.metadata.name
            - set:
                path: spec.components[*].traits[*].trait.apiVersion
                value: core.oam.dev/v1alpha2
            - set:
                path: spec.components[*].traits[*].trait.kind
                value: RolloutTrait
            # Its list of names and values becomes that object's spec. A map only has to move.
            - move:
                from: spec.components[*].traits[*].properties
                to: spec.components[*].traits[*].trait.spec
            - set:
                path: spec.components[*].traits[*].trait.spec
                expression: "item.trait.spec.transformMapEntry(i, p, {p.name: p.value})"
              when: has(item.trait.spec) && type(item.trait.spec) == list
            # It lives on as the name of the Component's workload.
            - drop: spec.components[*].instanceName
            - move: {from: status.phase, to: status.status}
          # Moves undo themselves. An edit to a computed spec needs a step that turns it back into a list.
          reverse:
            - set:
                path: spec.components[*].traits
                expression: >-
                  target.spec.components.filter(c, c.componentName == item.componentName)[0].traits.map(t,
                    has(t.trait.spec)
                      ? {'name': t.trait.metadata.name,
                         'properties': t.trait.spec.transformList(k, v, {'name': k, 'value': v})}
                      : {'name': t.trait.metadata.name})
              when: has(item.traits)

        # One Component per list item. The children stay with the ApplicationConfiguration.
        - apiVersion: core.oam.dev.shadow.dev/v1alpha2
          kind: Component
          forEach: self.spec.?components.orValue([])
          name: item.componentName
          transform:
            - set:
                path: spec
                expression: >-
                  {'workload': {'apiVersion': 'apps/v1', 'kind': 'Deployment', 'metadata': {'name': item.instanceName}}}
            - drop: status
            # A Component may be shared, so it takes nothing that is particular to one source.
            - drop: metadata.labels
            - drop: metadata.annotations
          reverse:
            - set:
                path: spec.components[*].instanceName
                expression: target.spec.workload.metadata.name
              when: item.componentName == target.metadata.name
          children: []
  apps:
    groupBy: Object
  operators:
    source: {standby: Label}
    target: {standby: Label}
