# The old schema accepts each of these. Each blocks its own app, and no other.
apiVersion: planes.example.com/v1alpha1
kind: Plane
metadata:
  name: aws-with-url
properties:
  kind: AWS
  url: https://aws.example.com
---
apiVersion: planes.example.com/v1alpha1
kind: Plane
metadata:
  name: azure-without-url
properties:
  kind: Azure
---
apiVersion: planes.example.com/v1alpha1
kind: Plane
metadata:
  name: unknown-kind
properties:
  kind: GCP
