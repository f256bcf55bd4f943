# kubectl apply -k deploy/cluster, once the Secret exists and the image is yours: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [members.yaml]
configMapGenerator:
  - name: agentcol-cluster
    files: [agentcol.yaml]
images:
  - {name: agentcol, newName: registry.example.com/agentcol, newTag: 0.2.0-kafka}
