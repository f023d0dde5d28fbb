apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.files.example.com
spec:
  group: files.example.com
  scope: Namespaced
  names: { kind: Database, plural: databases }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [sizeGb]
              properties:
                sizeGb: { type: integer }
                deletionPolicy: { type: string, enum: [Delete, Orphan] }
                writeConnectionSecretToRef:
                  type: object
                  properties:
                    name: { type: string }
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: shadowshift.dev/v1alpha1
kind: Registration
metadata:
  name: file-databases
spec:
  typeRef: { apiVersion: files.example.com/v1, kind: Database }
  # For a controller that runs on the same machine as the function.
  endpoint: http://127.0.0.1:8090
