apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: planes.planes.example.com
spec:
  group: planes.example.com
  names: {kind: Plane, plural: planes}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [properties]
          properties:
            properties:
              type: object
              required: [kind]
              properties:
                kind: {type: string}
                url: {type: string}
                resourceProviders: {type: object, additionalProperties: {type: string}}
            status:
              type: object
              properties:
                provisioningState: {type: string}
