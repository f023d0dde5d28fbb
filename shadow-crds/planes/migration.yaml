apiVersion: shadowshift.dev/v1alpha1
kind: Migration
metadata:
  name: planes
spec:
  resources:
    - from: {apiVersion: planes.example.com/v1alpha1, kind: Plane}
      # All settings move to spec, whatever they are. The schema of each new kind then decides which make sense.
      to:
        - apiVersion: planes.example.com/v1beta1
          kind: AwsPlane
          when: self.properties.kind == 'AWS'
          transform: &settings-become-spec
            - drop: properties.kind
            - move: {from: properties, to: spec}
        - apiVersion: planes.example.com/v1beta1
          kind: AzurePlane
          when: self.properties.kind == 'Azure'
          transform: *settings-become-spec
        - apiVersion: planes.example.com/v1beta1
          kind: RadiusPlane
          when: self.properties.kind == 'UCPNative'
          transform: *settings-become-spec
  apps:
    groupBy: Object
  operators:
    source: {standby: Label}
    target: {standby: Label}
