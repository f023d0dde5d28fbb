apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.inplace.example.com
spec:
  group: inplace.example.com
  scope: Namespaced
  names: { kind: Cache, plural: caches }
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        url: https://127.0.0.1:9443/convert
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: { type: integer }
                host: { type: string }
                legacy: { type: boolean }
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [num]
                  items:
                    type: object
                    required: [num]
                    properties:
                      num: { type: integer }
                      comment: { type: string }
            status:
              type: object
              properties:
                up: { type: boolean }
    - name: v2
      served: true
      storage: false
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: { type: integer }
                url: { type: string }
                tier: { type: string }
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [number]
                  items:
                    type: object
                    required: [number]
                    properties:
                      number: { type: integer }
            status:
              type: object
              properties:
                ready: { type: boolean }
