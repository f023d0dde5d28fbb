name: a duration in another form comes back
source: {kind: Toy, spec: {seconds: 30}}
targets: [{spec: {timeout: 30s}}]
edit: {spec: {timeout: 1m}}
rolledBack: {spec: {seconds: 60}}
---
name: a field that was folded into a list does not return
source: {kind: Toy, spec: {legacy: a}}
targets: [{spec: {modes: [a]}}]
edit: {spec: {modes: [b]}}
rolledBack: {spec: {modes: [b]}}
---
name: a declared loss is told
source: {kind: Toy, spec: {}}
edit: {spec: {extra: x}}
rolledBack: {spec: {}}
lost: [spec.extra]
---
name: a list with a default appended takes more items
source: {kind: Toy, spec: {tags: [a]}}
targets: [{spec: {tags: [a, linux]}}]
edit: {spec: {tags: [a, linux, b]}}
rolledBack: {spec: {tags: [a, linux, b]}}
---
name: a Store only changes its group
source: {kind: Store, spec: {url: u}}
targets: [{apiVersion: new.example.com/v1, spec: {url: u}}]
