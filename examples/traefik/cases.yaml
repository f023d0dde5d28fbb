name: a rule that both versions read alike stays, and takes edits back
source:
  apiVersion: traefik.containo.us/v1alpha1
  kind: IngressRoute
  spec: {routes: [{kind: Rule, match: 'Host(`shop.test`) && PathPrefix(`/cart`)'}]}
targets:
  - spec: {routes: [{kind: Rule, match: 'Host(`shop.test`) && PathPrefix(`/cart`)'}]}
edit:
  spec: {routes: [{kind: Rule, match: 'Host(`shop.test`) && PathPrefix(`/basket`)'}]}
rolledBack:
  spec: {routes: [{kind: Rule, match: 'Host(`shop.test`) && PathPrefix(`/basket`)'}]}
---
name: several values, headers and queries
source:
  apiVersion: traefik.containo.us/v1alpha1
  kind: IngressRoute
  spec:
    routes:
      - {kind: Rule, match: 'HostHeader(`a.test`, `b.test`) && !Method(`PUT`,`POST`)'}
      - {kind: Rule, match: 'Headers(`X-Tier`, `gold`) || Query(`a=1`, `b=2`)', priority: 7}
targets:
  - spec:
      routes:
        - {kind: Rule, match: '(Host(`a.test`) || Host(`b.test`)) && !(Method(`PUT`) || Method(`POST`))', priority: 55}
        - {kind: Rule, match: 'Header(`X-Tier`, `gold`) || (Query(`a`, `1`) && Query(`b`, `2`))', priority: 7}
---
name: placeholders become regular expressions
source:
  apiVersion: traefik.containo.us/v1alpha1
  kind: IngressRoute
  spec:
    routes:
      - {kind: Rule, match: 'HostRegexp(`{team}.shop.test`) && PathPrefix(`/v{n:[0-9]{1,2}}/`)', priority: 1}
targets:
  - spec:
      routes:
        - {kind: Rule, match: 'HostRegexp(`(?i)^[^.]+\.shop\.test$`) && PathRegexp(`^/v(?:[0-9]{1,2})/`)', priority: 1}
---
name: a TCP route
source:
  apiVersion: traefik.containo.us/v1alpha1
  kind: IngressRouteTCP
  spec: {routes: [{match: 'HostSNI(`a.test`, `b.test`)'}]}
targets:
  - spec: {routes: [{match: '(HostSNI(`a.test`) || HostSNI(`b.test`))', priority: 27}]}
---
name: ipWhiteList is now ipAllowList
source:
  apiVersion: traefik.containo.us/v1alpha1
  kind: Middleware
  spec: {ipWhiteList: {sourceRange: [10.0.0.0/8]}}
targets:
  - spec: {ipAllowList: {sourceRange: [10.0.0.0/8]}}
edit:
  spec: {ipAllowList: {sourceRange: [10.1.0.0/16]}}
rolledBack:
  spec: {ipWhiteList: {sourceRange: [10.1.0.0/16]}}
---
name: values in double quotes block the app
source:
  apiVersion: traefik.containo.us/v1alpha1
  kind: IngressRoute
  spec: {routes: [{kind: Rule, match: 'Host("a.test", "b.test")'}]}
findings: [{reason: AssertionFailed}]
