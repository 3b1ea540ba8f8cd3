# Set the image and the settings here, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - scaler.yaml  # Needs KEDA. Without it, remove this line and set `replicas` in the deployment.
images:
  - name: panewise
    newName: registry.example.com/panewise
    newTag: 0.2.0
# A changed setting renames the map, which rolls the workers.
configMapGenerator:
  - name: panewise
    literals:
      - PANEWISE_BROKERS=kafka.kafka.svc:9092
      - PANEWISE_INPUT=orders
      - PANEWISE_OUTPUT=itemsets
      - PANEWISE_GROUP=panewise
      - PANEWISE_PANE_SIZE=1000
      - PANEWISE_WINDOW_PANES=10
      - PANEWISE_MIN_SUPPORT=1%
      - PANEWISE_HTTP=0.0.0.0:9464
      - PANEWISE_LOG_FORMAT=json
