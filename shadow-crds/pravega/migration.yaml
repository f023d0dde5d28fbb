apiVersion: shadowshift.dev/v1alpha1
kind: Migration
metadata:
  name: pravega
spec:
  resources:
    - from: {apiVersion: pravega.pravega.io/v1alpha1, kind: PravegaCluster}
      to:
        # The cluster itself. It names no children, so it takes all that the bookies do not.
        - apiVersion: pravega.pravega.io.shadow.dev/v1beta1
          transform:
            - move: {from: spec.pravega.tier2, to: spec.pravega.longtermStorage}
            - set:
                path: spec.bookkeeperUri
                expression: >-
                  lists.range(self.spec.bookkeeper.replicas).map(i,
                    self.metadata.name + '-bookie-' + string(i) + '.' +
                    self.metadata.name + '-bookie-headless.' + self.metadata.namespace + ':3181'
                  ).join(',')
            - drop: spec.bookkeeper

        # The bookies. Their whole block moves up, so a setting that the new schema lacks blocks the app.
        - apiVersion: bookkeeper.pravega.io.shadow.dev/v1alpha1
          kind: BookkeeperCluster
          transform:
            - move: {from: spec.version, to: spec.bookkeeper.version}
            - move: {from: spec.zookeeperUri, to: spec.bookkeeper.zookeeperUri}
            - move: {from: spec.bookkeeper, to: spec}
            - move: {from: spec.bookkeeperJVMOptions, to: spec.jvmOptions}
            - move: {from: spec.image, to: spec.image.imageSpec}
            - set: {path: spec.image.imageSpec.pullPolicy, value: Always}
              when: has(self.spec.bookkeeper.image) && !has(self.spec.bookkeeper.image.pullPolicy)
            - drop: status
          assert:
            - target.spec.replicas == self.spec.bookkeeper.replicas
          children:
            - name: self.metadata.name + '-bookie*'
            - kind: PersistentVolumeClaim
              name: "'*-' + self.metadata.name + '-bookie-*'"
  apps:
    groupBy: Object
  operators:
    source: {standby: Label}
    target: {standby: Label}
