apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: storefront
  namespace: shop
spec:
  components:
    - componentName: web
      instanceName: storefront-web
      parameterValues:
        - {name: theme, value: winter}
      traits:
        - name: rollout
          properties:
            - {name: batches, value: "3"}
            - {name: pauseSeconds, value: "60"}
    - componentName: cache
      instanceName: shop-cache
---
# It names the same cache, so the two share one Component and move as one app.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: checkout
  namespace: shop
spec:
  components:
    - componentName: payments
      instanceName: checkout-payments
      traits:
        - name: rollout
    - componentName: cache
      instanceName: shop-cache
