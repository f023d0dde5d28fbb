apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awsplanes.planes.example.com
spec:
  group: planes.example.com
  names: {kind: AwsPlane, plural: awsplanes}
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object}
            status:
              type: object
              properties:
                provisioningState: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: azureplanes.planes.example.com
spec:
  group: planes.example.com
  names: {kind: AzurePlane, plural: azureplanes}
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [url]
              properties:
                url: {type: string}
            status:
              type: object
              properties:
                provisioningState: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: radiusplanes.planes.example.com
spec:
  group: planes.example.com
  names: {kind: RadiusPlane, plural: radiusplanes}
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [resourceProviders]
              properties:
                resourceProviders: {type: object, additionalProperties: {type: string}}
            status:
              type: object
              properties:
                provisioningState: {type: string}
