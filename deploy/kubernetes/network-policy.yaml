# Flows' code runs in the workers. Should it get past the sandbox, its pod still reaches only Redis and the cluster's DNS.
# A cluster whose network plugin does not enforce policies ignores this without a word.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: workers
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [worker, large-worker]}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: 9464, protocol: TCP}
  egress:
    # For a Redis outside the cluster, put its `ipBlock` and its port here.
    - to:
        - podSelector:
            matchLabels: {app: redis}
      ports:
        - {port: 6379, protocol: TCP}
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
