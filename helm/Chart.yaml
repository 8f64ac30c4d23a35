apiVersion: v2
name: headrace
description: Headrace workers, one Deployment for each topology. Kafka and Redis are yours to provide.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
