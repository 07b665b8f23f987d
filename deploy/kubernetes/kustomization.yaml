# kubectl create namespace flow-assembler
# kubectl -n flow-assembler create secret generic redis --from-literal=password=$(openssl rand -hex 16)
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flow-assembler
resources:
  - redis.yaml
  - workers.yaml
  - network-policy.yaml
  - scaling.yaml  # Needs KEDA.
# The settings of both kinds of worker. A change here replaces their pods.
configMapGenerator:
  - name: settings
    literals:
      - FLOW_ASSEMBLER_SANDBOX=on
images:
  - name: flow-assembler
    newName: flow-assembler  # Where you pushed the image of deploy/Dockerfile.
    newTag: latest
