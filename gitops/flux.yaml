# Written by `./dev generate`. Change the source, not this file.
# A patch for a Flux Kustomization.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: databases
spec:
  wait: true
  healthCheckExprs:
  - apiVersion: pilotage.dev/v1alpha1
    kind: MySQLCluster
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.status == 'True' || c.reason in ['Paused', 'Stopped']))
    failed: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.reason in ['InvalidSpec', 'NameClash', 'StartFailed', 'RestoreFailed', 'VolumesLost', 'RecordLost', 'DiskFull', 'CrashLoopBackOff', 'ServiceRefused', 'DowngradeRefused', 'UpgradeSkipsMajor', 'UpgradeSkipsRelease', 'RoleRemovalRefused', 'VolumeCannotShrink', 'VolumeClassDiffers', 'ClusterNameChanged', 'OverrideRefused']))
  - apiVersion: pilotage.dev/v1alpha1
    kind: ElasticsearchCluster
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.status == 'True' || c.reason in ['Paused', 'Stopped']))
    failed: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.reason in ['InvalidSpec', 'NameClash', 'StartFailed', 'RestoreFailed', 'VolumesLost', 'RecordLost', 'DiskFull', 'CrashLoopBackOff', 'ServiceRefused', 'DowngradeRefused', 'UpgradeSkipsMajor', 'UpgradeSkipsRelease', 'RoleRemovalRefused', 'VolumeCannotShrink', 'VolumeClassDiffers', 'ClusterNameChanged', 'OverrideRefused']))
  - apiVersion: pilotage.dev/v1alpha1
    kind: OpenSearchCluster
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.status == 'True' || c.reason in ['Paused', 'Stopped']))
    failed: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.reason in ['InvalidSpec', 'NameClash', 'StartFailed', 'RestoreFailed', 'VolumesLost', 'RecordLost', 'DiskFull', 'CrashLoopBackOff', 'ServiceRefused', 'DowngradeRefused', 'UpgradeSkipsMajor', 'UpgradeSkipsRelease', 'RoleRemovalRefused', 'VolumeCannotShrink', 'VolumeClassDiffers', 'ClusterNameChanged', 'OverrideRefused']))
  - apiVersion: pilotage.dev/v1alpha1
    kind: CassandraCluster
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.status == 'True' || c.reason in ['Paused', 'Stopped']))
    failed: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.reason in ['InvalidSpec', 'NameClash', 'StartFailed', 'RestoreFailed', 'VolumesLost', 'RecordLost', 'DiskFull', 'CrashLoopBackOff', 'ServiceRefused', 'DowngradeRefused', 'UpgradeSkipsMajor', 'UpgradeSkipsRelease', 'RoleRemovalRefused', 'VolumeCannotShrink', 'VolumeClassDiffers', 'ClusterNameChanged', 'OverrideRefused']))
  - apiVersion: pilotage.dev/v1alpha1
    kind: DatabaseOperation
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.phase) && status.phase in ['Succeeded']
    failed: has(status.phase) && status.phase == 'Failed'
  - apiVersion: pilotage.dev/v1alpha1
    kind: BackupStore
    inProgress: has(metadata.deletionTimestamp)
    current: '!has(spec.claim) || (!has(status.message) && (!has(status.claim) || status.claim == spec.claim))'
  - apiVersion: pilotage.dev/v1alpha1
    kind: DatabaseBackup
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.phase) && status.phase in ['Succeeded', 'Expiring']
    failed: has(status.phase) && status.phase == 'Failed'
  - apiVersion: pilotage.dev/v1alpha1
    kind: BackupSchedule
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.observedGeneration) && status.observedGeneration == metadata.generation && ((has(spec.suspend) && spec.suspend) || (!has(status.message) && has(status.nextScheduleTime)))
  - apiVersion: pilotage.dev/v1alpha1
    kind: Site
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.conditions) && status.conditions.exists(c, c.type == 'Ready' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.status == 'True'))
  - apiVersion: pilotage.dev/v1alpha1
    kind: FederatedResource
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.status == 'True' || c.reason in ['Paused', 'Stopped']))
    failed: has(status.conditions) && status.conditions.exists(c, c.type == 'Healthy' && has(c.observedGeneration) && c.observedGeneration == metadata.generation && (c.reason in ['InvalidSpec', 'NameClash', 'StartFailed', 'RestoreFailed', 'VolumesLost', 'RecordLost', 'DiskFull', 'CrashLoopBackOff', 'ServiceRefused', 'DowngradeRefused', 'UpgradeSkipsMajor', 'UpgradeSkipsRelease', 'RoleRemovalRefused', 'VolumeCannotShrink', 'VolumeClassDiffers', 'ClusterNameChanged', 'OverrideRefused']))
  - apiVersion: pilotage.dev/v1alpha1
    kind: Pilot
    inProgress: has(metadata.deletionTimestamp)
    current: has(status.observedGeneration) && status.observedGeneration == metadata.generation && has(status.healthy) && status.healthy
    failed: has(status.observedGeneration) && status.observedGeneration == metadata.generation && has(status.failing) && status.failing
