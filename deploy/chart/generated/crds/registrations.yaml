# Written by `npm run generate` from controller/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: registrations.shadowshift.dev
  labels:
    app.kubernetes.io/name: shadowshift
spec:
  group: shadowshift.dev
  scope: Cluster
  names:
    kind: Registration
    listKind: RegistrationList
    plural: registrations
    singular: registration
    categories:
      - shadowshift
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: API
          type: string
          jsonPath: .spec.typeRef.apiVersion
        - name: Kind
          type: string
          jsonPath: .spec.typeRef.kind
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A Registration makes an HTTP function the operator of one kind.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What is wanted.
              type: object
              required:
                - typeRef
                - endpoint
              properties:
                typeRef:
                  type: object
                  required:
                    - apiVersion
                    - kind
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: typeRef is immutable; create another Registration
                  description: The custom resources that the function reconciles.
                  properties:
                    apiVersion:
                      type: string
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?[/])?[a-z][-a-z0-9]*$
                      description: Group and version, such as apps.example.com/v1.
                    kind:
                      type: string
                      maxLength: 63
                      pattern: ^[A-Za-z][-A-Za-z0-9]*$
                      description: The kind.
                endpoint:
                  type: string
                  maxLength: 2048
                  pattern: ^https?:[/][/][^/?#@ ]+([/?][^# ]*)?$
                  description: The base URL of /observe, /create, /update and /delete.
                verify:
                  default: false
                  description: A cutover to this kind needs the function to report the resource as existing and up to date.
                  type: boolean
                pollSeconds:
                  default: 60
                  description: The pause between observations of one object.
                  type: integer
                  minimum: 1
                  maximum: 86400
                  format: int32
                timeoutSeconds:
                  default: 10
                  description: How long one call may take.
                  type: integer
                  minimum: 1
                  maximum: 300
                  format: int32
                maxReplyBytes:
                  default: 1048576
                  description: The largest reply.
                  type: integer
                  minimum: 1024
                  maximum: 16777216
                  format: int32
                caBundle:
                  description: Base64 of the PEM certificates to trust.
                  type: string
                tokenSecretRef:
                  description: A bearer token to send.
                  type: object
                  required:
                    - namespace
                    - name
                  properties:
                    namespace:
                      type: string
                      minLength: 1
                      description: The Secret's namespace.
                    name:
                      type: string
                      minLength: 1
                      description: The Secret's name.
                    key:
                      default: token
                      description: The key that holds the token.
                      type: string
                      minLength: 1
            status:
              description: What the controller last saw.
              type: object
              properties:
                observedGeneration:
                  type: integer
                  minimum: 0
                  description: The metadata.generation that this reflects.
                  format: int64
                conditions:
                  description: Ready.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: A stable word for the cause.
                      message:
                        type: string
                        description: The cause, for people.
                      lastTransitionTime:
                        type: string
                        description: When status last changed.
                      observedGeneration:
                        type: integer
                        minimum: 0
                        description: The metadata.generation that this reflects.
                        format: int64
