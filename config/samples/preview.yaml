# The object's name is the tag in the preview's URL.
apiVersion: runwitness.dev/v1alpha1
kind: PreviewRevision
metadata:
  name: pr-42
spec:
  project: demo-project
  region: us-central1
  service: orders-staging
  image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:7d865e959b2466918c9863afca942d0fb89d7c9ac0c99bafc3749504ded97730
  env:
    SCHEMA: pr_42
