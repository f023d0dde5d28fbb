apiVersion: planes.example.com/v1alpha1
kind: Plane
metadata:
  name: aws
properties:
  kind: AWS
---
apiVersion: planes.example.com/v1alpha1
kind: Plane
metadata:
  name: azure
properties:
  kind: Azure
  url: https://management.example.com
---
apiVersion: planes.example.com/v1alpha1
kind: Plane
metadata:
  name: local
properties:
  kind: UCPNative
  resourceProviders:
    Applications.Core: http://core.planes:5443
    Applications.Dapr: http://dapr.planes:5443
