name: the bookies become a cluster of their own
source:
  metadata: {name: orders, namespace: streams}
  spec:
    version: 0.4.0
    zookeeperUri: zookeeper:2181
    bookkeeper:
      replicas: 1
      image: {repository: example.com/bookkeeper}
      bookkeeperJVMOptions: {memoryOpts: [-Xmx2g]}
    pravega:
      tier2: {hdfs: {uri: "hdfs://namenode:8020", root: /orders}}
  status: {readyReplicas: 1}
targets:
  - apiVersion: pravega.pravega.io.shadow.dev/v1beta1
    kind: PravegaCluster
    metadata:
      name: orders
      namespace: streams
    spec:
      version: 0.4.0
      zookeeperUri: zookeeper:2181
      pravega:
        longtermStorage:
          hdfs:
            uri: hdfs://namenode:8020
            root: /orders
      bookkeeperUri: orders-bookie-0.orders-bookie-headless.streams:3181
    status:
      readyReplicas: 1
  - apiVersion: bookkeeper.pravega.io.shadow.dev/v1alpha1
    kind: BookkeeperCluster
    metadata:
      name: orders
      namespace: streams
    spec:
      replicas: 1
      image:
        imageSpec:
          repository: example.com/bookkeeper
          pullPolicy: Always
      version: 0.4.0
      zookeeperUri: zookeeper:2181
      jvmOptions:
        memoryOpts:
          - -Xmx2g
---
name: edits to both halves roll back into the one source
source:
  spec:
    zookeeperUri: zookeeper:2181
    bookkeeper: {replicas: 1, autoRecovery: true}
    pravega: {segmentStoreReplicas: 1}
targets:
  - kind: PravegaCluster
    spec:
      zookeeperUri: zookeeper:2181
      pravega: {segmentStoreReplicas: 1}
      bookkeeperUri: example-bookie-0.example-bookie-headless.default:3181
  - kind: BookkeeperCluster
    spec: {zookeeperUri: zookeeper:2181, replicas: 1, autoRecovery: true}
edit:
  - spec: {pravega: {segmentStoreReplicas: 2}}
  - spec: {autoRecovery: false}
rolledBack:
  spec:
    pravega:
      segmentStoreReplicas: 2
    bookkeeper:
      replicas: 1
      autoRecovery: false
    zookeeperUri: zookeeper:2181
---
name: more bookies roll back only once bookkeeperUri lists them
source:
  spec:
    zookeeperUri: zookeeper:2181
    bookkeeper: {replicas: 1}
edit:
  - {}
  - spec: {replicas: 2}
findings:
  - {reason: Irreversible, path: spec.bookkeeperUri}
