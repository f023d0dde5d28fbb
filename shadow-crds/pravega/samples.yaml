apiVersion: v1
kind: Namespace
metadata:
  name: streams
---
apiVersion: pravega.pravega.io/v1alpha1
kind: PravegaCluster
metadata:
  name: orders
  namespace: streams
spec:
  version: 0.4.0
  zookeeperUri: zookeeper.streams:2181
  bookkeeper:
    replicas: 3 # one in each zone
    autoRecovery: true
    image:
      repository: example.com/bookkeeper
    bookkeeperJVMOptions:
      memoryOpts: [-Xmx2g]
  pravega:
    controllerReplicas: 1
    segmentStoreReplicas: 2
    # Old segments go to the shared volume.
    tier2:
      filesystem:
        persistentVolumeClaim:
          claimName: orders-archive
    options:
      retention.days: "30"
---
apiVersion: pravega.pravega.io/v1alpha1
kind: PravegaCluster
metadata:
  name: clicks
  namespace: streams
spec:
  zookeeperUri: zookeeper.streams:2181
  bookkeeper:
    replicas: 1
  pravega:
    segmentStoreReplicas: 1
    tier2:
      hdfs: {uri: "hdfs://namenode.streams:8020", root: /clicks}
