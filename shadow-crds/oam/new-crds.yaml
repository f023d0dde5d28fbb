apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applicationconfigurations.core.oam.dev
spec:
  group: core.oam.dev
  names: {kind: ApplicationConfiguration, plural: applicationconfigurations}
  scope: Namespaced
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [components]
              properties:
                components:
                  type: array
                  items:
                    type: object
                    required: [componentName]
                    properties:
                      componentName: {type: string}
                      parameterValues:
                        type: array
                        items:
                          type: object
                          required: [name, value]
                          properties:
                            name: {type: string}
                            value: {type: string}
                      traits:
                        type: array
                        items:
                          type: object
                          required: [trait]
                          properties:
                            trait:
                              type: object
                              x-kubernetes-embedded-resource: true
                              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                status: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: components.core.oam.dev
spec:
  group: core.oam.dev
  names: {kind: Component, plural: components}
  scope: Namespaced
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [workload]
              properties:
                workload:
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                status: {type: string}
