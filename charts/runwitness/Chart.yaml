apiVersion: v2
name: runwitness
description: Proves that one Cloud Run execution ran the reviewed configuration and succeeded
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.33.0-0"
