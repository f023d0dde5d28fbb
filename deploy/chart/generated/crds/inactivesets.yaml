# Written by `npm run generate` from controller/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inactivesets.shadowshift.dev
  labels:
    app.kubernetes.io/name: shadowshift
spec:
  group: shadowshift.dev
  scope: Cluster
  names:
    kind: InactiveSet
    listKind: InactiveSetList
    plural: inactivesets
    singular: inactiveset
    categories:
      - shadowshift
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Migration
          type: string
          jsonPath: .metadata.ownerReferences[0].name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: An InactiveSet lists objects that an Unaware operator may not act for. The controller writes it, and the fence reads it.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What is wanted.
              type: object
              required:
                - objects
              properties:
                objects:
                  type: object
                  x-kubernetes-map-type: atomic
                  description: The name of the app, by the kind, namespace and name of each object.
                  additionalProperties:
                    type: string
