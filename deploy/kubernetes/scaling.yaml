# `listLength` is the number of waiting jobs for each worker. Do not scale to 0: a lost job is in no queue until a
# worker's sweep puts it back.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: redis
spec:
  secretTargetRef:
    - {parameter: password, name: redis, key: password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: redis
      metadata:
        address: redis.flow-assembler.svc:6379
        listName: flow-assembler:queue:run
        listLength: "10"
      authenticationRef: {name: redis}
    - type: redis
      metadata:
        address: redis.flow-assembler.svc:6379
        listName: flow-assembler:queue:save
        listLength: "100"
      authenticationRef: {name: redis}
    - type: redis
      metadata:
        address: redis.flow-assembler.svc:6379
        listName: flow-assembler:queue:warmup
        listLength: "2000"
      authenticationRef: {name: redis}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: large-worker
spec:
  scaleTargetRef: {name: large-worker}
  minReplicaCount: 1
  maxReplicaCount: 5
  triggers:
    - type: redis
      metadata:
        address: redis.flow-assembler.svc:6379
        listName: flow-assembler:queue:large
        listLength: "5"
      authenticationRef: {name: redis}
