# Anchors, merges, tags, block scalars and a list.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: &m {name: a}, data: {k: YQ==}, stringData: {j: "\u00e9\t"}}
- apiVersion: v1
  kind: ConfigMap
  metadata: {<<: *m, labels: {a: !!str 0x1F}}
  data:
    kept: |+
      one

    folded: >-
      two
      three
---
{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "p"}, "value": 1e3}
