apiVersion: files.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  sizeGb: 10
  writeConnectionSecretToRef: { name: orders-database }
