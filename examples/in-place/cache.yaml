apiVersion: inplace.example.com/v1
kind: Cache
metadata:
  name: sessions
spec:
  size: 3
  host: sessions.internal
  legacy: true
  ports:
    - { num: 6379, comment: clients }
