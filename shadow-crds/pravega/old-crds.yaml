apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pravegaclusters.pravega.pravega.io
spec:
  group: pravega.pravega.io
  names: {kind: PravegaCluster, plural: pravegaclusters}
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
              required: [bookkeeper]
              properties:
                version: {type: string}
                zookeeperUri: {type: string}
                bookkeeper:
                  type: object
                  required: [replicas]
                  properties:
                    replicas: {type: integer}
                    autoRecovery: {type: boolean}
                    image:
                      type: object
                      properties:
                        repository: {type: string}
                        tag: {type: string}
                        pullPolicy: {type: string}
                    bookkeeperJVMOptions:
                      type: object
                      properties:
                        memoryOpts: {type: array, items: {type: string}}
                pravega:
                  type: object
                  properties:
                    controllerReplicas: {type: integer}
                    segmentStoreReplicas: {type: integer}
                    options: {type: object, additionalProperties: {type: string}}
                    tier2:
                      type: object
                      properties:
                        filesystem:
                          type: object
                          properties:
                            persistentVolumeClaim:
                              type: object
                              properties:
                                claimName: {type: string}
                        hdfs:
                          type: object
                          properties:
                            uri: {type: string}
                            root: {type: string}
            status:
              type: object
              properties:
                currentVersion: {type: string}
                readyReplicas: {type: integer}
