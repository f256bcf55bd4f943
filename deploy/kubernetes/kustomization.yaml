# kubectl apply -k deploy/kubernetes, once the Secret exists and the images are yours: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml, deployment.yaml]
configMapGenerator:
  - name: agentcol
    files: [agentcol.yaml]
images:
  - {name: agentcol, newName: registry.example.com/agentcol, newTag: 0.2.0}
  - {name: agent, newName: registry.example.com/agent, newTag: "1"}
