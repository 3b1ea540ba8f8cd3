apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: panewise
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: panewise}
