name: AWS has no settings
source:
  properties: {kind: AWS}
targets:
  - apiVersion: planes.example.com/v1beta1
    kind: AwsPlane
    metadata:
      name: example
    spec: {}
---
name: an edit to Azure's URL rolls back
source:
  properties: {kind: Azure, url: https://management.example.com}
edit:
  spec: {url: https://eu.example.com}
targets:
  - apiVersion: planes.example.com/v1beta1
    kind: AzurePlane
    metadata:
      name: example
    spec:
      url: https://management.example.com
rolledBack:
  properties:
    url: https://eu.example.com
    kind: Azure
---
name: a native plane keeps its providers
source:
  properties:
    kind: UCPNative
    resourceProviders: {Applications.Core: http://core.planes:5443}
targets:
  - apiVersion: planes.example.com/v1beta1
    kind: RadiusPlane
    metadata:
      name: example
    spec:
      resourceProviders:
        Applications.Core: http://core.planes:5443
---
name: a setting of another kind blocks
source:
  properties: {kind: AWS, url: https://aws.example.com}
findings:
  - reason: FieldPruned
    path: spec.url
---
name: Azure needs a URL
source:
  properties: {kind: Azure}
findings:
  - reason: Rejected
    path: spec.url
---
name: an unknown kind stays where it is
source:
  properties: {kind: GCP}
findings:
  - reason: NoRoute
