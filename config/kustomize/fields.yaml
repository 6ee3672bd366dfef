# Kustomize finds the containers of a `job` by itself. It cannot reach a service's sidecars, which are a map.
images:
  - {group: runwitness.dev, kind: MigrationJobIntent, path: spec/image}
  - {group: runwitness.dev, kind: ServiceIntent, path: spec/service/image}
  - {group: runwitness.dev, kind: ServiceIntent, path: spec/service/otelCollector/image}
  - {group: runwitness.dev, kind: PreviewRevision, path: spec/image}
  - {group: runwitness.dev, kind: Release, path: spec/image}
  - {group: runwitness.dev, kind: Release, path: spec/migrations/image}
  - {group: runwitness.dev, kind: Release, path: spec/services/image}
  - {group: runwitness.dev, kind: Release, path: spec/workerPools/image}
  - {group: runwitness.dev, kind: Release, path: spec/scheduledJobs/image}

nameReference:
  - group: runwitness.dev
    kind: BindingProfile
    fieldSpecs:
      - {group: runwitness.dev, kind: MigrationJobIntent, path: spec/profileRef/name}
  - group: runwitness.dev
    kind: MigrationJobIntent
    fieldSpecs:
      - {group: runwitness.dev, kind: ExecutionObservation, path: spec/intentRef/name}
      - {group: runwitness.dev, kind: DeploymentIntent, path: spec/jobRefs/name}
      - {group: runwitness.dev, kind: Release, path: spec/migrations/intentRef/name}
  - group: runwitness.dev
    kind: ServiceIntent
    fieldSpecs:
      - {group: runwitness.dev, kind: Release, path: spec/services/intentRef/name}
  - group: runwitness.dev
    kind: ExecutionObservation
    fieldSpecs:
      - {group: runwitness.dev, kind: ServiceIntent, path: spec/requires/observationRef/name}
