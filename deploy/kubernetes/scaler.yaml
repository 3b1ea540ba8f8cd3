# KEDA never asks for more workers than the topic has partitions.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: panewise
spec:
  scaleTargetRef: {name: panewise}
  minReplicaCount: 1
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A partition that moves has its window rebuilt, so shrink slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 120}
  triggers:
    # A secured cluster also needs an authenticationRef to a KEDA TriggerAuthentication.
    - type: kafka
      metadata:
        bootstrapServersFromEnv: PANEWISE_BROKERS
        consumerGroupFromEnv: PANEWISE_GROUP
        topicFromEnv: PANEWISE_INPUT
        lagThreshold: "200000"
        offsetResetPolicy: earliest
