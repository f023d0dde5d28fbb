apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applicationconfigurations.core.oam.dev
spec:
  group: core.oam.dev
  names: {kind: ApplicationConfiguration, plural: applicationconfigurations}
  scope: Namespaced
  versions:
    - name: v1alpha1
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
                    required: [componentName, instanceName]
                    properties:
                      componentName: {type: string}
                      instanceName: {type: string}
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
                          required: [name]
                          properties:
                            name: {type: string}
                            properties:
                              type: array
                              items:
                                type: object
                                required: [name, value]
                                properties:
                                  name: {type: string}
                                  value: {type: string}
            status:
              type: object
              properties:
                phase: {type: string}
