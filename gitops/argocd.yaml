# Written by `./dev generate`. Change the source, not this file.
# A patch for Argo CD's ConfigMap.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.pilotage.dev_MySQLCluster: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    local reasons = {
      Paused = "Suspended",
      Stopped = "Suspended",
      InvalidSpec = "Degraded",
      NameClash = "Degraded",
      StartFailed = "Degraded",
      RestoreFailed = "Degraded",
      VolumesLost = "Degraded",
      RecordLost = "Degraded",
      DiskFull = "Degraded",
      CrashLoopBackOff = "Degraded",
      ServiceRefused = "Degraded",
      DowngradeRefused = "Degraded",
      UpgradeSkipsMajor = "Degraded",
      UpgradeSkipsRelease = "Degraded",
      RoleRemovalRefused = "Degraded",
      VolumeCannotShrink = "Degraded",
      VolumeClassDiffers = "Degraded",
      ClusterNameChanged = "Degraded",
      OverrideRefused = "Degraded",
    }
    for _, c in ipairs(status.conditions or {}) do
      if c.type == "Healthy" and c.observedGeneration == obj.metadata.generation then
        if c.status == "True" then return say("Healthy", c.message) end
        return say(reasons[c.reason] or "Progressing", c.message)
      end
    end
    return unseen
  resource.customizations.health.pilotage.dev_ElasticsearchCluster: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    local reasons = {
      Paused = "Suspended",
      Stopped = "Suspended",
      InvalidSpec = "Degraded",
      NameClash = "Degraded",
      StartFailed = "Degraded",
      RestoreFailed = "Degraded",
      VolumesLost = "Degraded",
      RecordLost = "Degraded",
      DiskFull = "Degraded",
      CrashLoopBackOff = "Degraded",
      ServiceRefused = "Degraded",
      DowngradeRefused = "Degraded",
      UpgradeSkipsMajor = "Degraded",
      UpgradeSkipsRelease = "Degraded",
      RoleRemovalRefused = "Degraded",
      VolumeCannotShrink = "Degraded",
      VolumeClassDiffers = "Degraded",
      ClusterNameChanged = "Degraded",
      OverrideRefused = "Degraded",
    }
    for _, c in ipairs(status.conditions or {}) do
      if c.type == "Healthy" and c.observedGeneration == obj.metadata.generation then
        if c.status == "True" then return say("Healthy", c.message) end
        return say(reasons[c.reason] or "Progressing", c.message)
      end
    end
    return unseen
  resource.customizations.health.pilotage.dev_OpenSearchCluster: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    local reasons = {
      Paused = "Suspended",
      Stopped = "Suspended",
      InvalidSpec = "Degraded",
      NameClash = "Degraded",
      StartFailed = "Degraded",
      RestoreFailed = "Degraded",
      VolumesLost = "Degraded",
      RecordLost = "Degraded",
      DiskFull = "Degraded",
      CrashLoopBackOff = "Degraded",
      ServiceRefused = "Degraded",
      DowngradeRefused = "Degraded",
      UpgradeSkipsMajor = "Degraded",
      UpgradeSkipsRelease = "Degraded",
      RoleRemovalRefused = "Degraded",
      VolumeCannotShrink = "Degraded",
      VolumeClassDiffers = "Degraded",
      ClusterNameChanged = "Degraded",
      OverrideRefused = "Degraded",
    }
    for _, c in ipairs(status.conditions or {}) do
      if c.type == "Healthy" and c.observedGeneration == obj.metadata.generation then
        if c.status == "True" then return say("Healthy", c.message) end
        return say(reasons[c.reason] or "Progressing", c.message)
      end
    end
    return unseen
  resource.customizations.health.pilotage.dev_CassandraCluster: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    local reasons = {
      Paused = "Suspended",
      Stopped = "Suspended",
      InvalidSpec = "Degraded",
      NameClash = "Degraded",
      StartFailed = "Degraded",
      RestoreFailed = "Degraded",
      VolumesLost = "Degraded",
      RecordLost = "Degraded",
      DiskFull = "Degraded",
      CrashLoopBackOff = "Degraded",
      ServiceRefused = "Degraded",
      DowngradeRefused = "Degraded",
      UpgradeSkipsMajor = "Degraded",
      UpgradeSkipsRelease = "Degraded",
      RoleRemovalRefused = "Degraded",
      VolumeCannotShrink = "Degraded",
      VolumeClassDiffers = "Degraded",
      ClusterNameChanged = "Degraded",
      OverrideRefused = "Degraded",
    }
    for _, c in ipairs(status.conditions or {}) do
      if c.type == "Healthy" and c.observedGeneration == obj.metadata.generation then
        if c.status == "True" then return say("Healthy", c.message) end
        return say(reasons[c.reason] or "Progressing", c.message)
      end
    end
    return unseen
  resource.customizations.health.pilotage.dev_DatabaseOperation: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    if not status.phase then return unseen end
    local phases = {Succeeded = "Healthy", Failed = "Degraded"}
    return say(phases[status.phase] or "Progressing", status.message)
  resource.customizations.health.pilotage.dev_BackupStore: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    if obj.spec.claim and status.message then return say("Progressing", status.message) end
    if obj.spec.claim and status.claim and status.claim ~= obj.spec.claim then return unseen end
    return say("Healthy")
  resource.customizations.health.pilotage.dev_DatabaseBackup: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    if not status.phase then return unseen end
    local phases = {Succeeded = "Healthy", Expiring = "Healthy", Failed = "Degraded"}
    return say(phases[status.phase] or "Progressing", status.message)
  resource.customizations.health.pilotage.dev_BackupSchedule: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    if status.observedGeneration ~= obj.metadata.generation then return unseen end
    if obj.spec.suspend then return say("Suspended", status.message) end
    if status.message or not status.nextScheduleTime then return say("Progressing", status.message) end
    return say("Healthy", "The next backup is at " .. status.nextScheduleTime .. ".")
  resource.customizations.health.pilotage.dev_Site: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    local reasons = {
    }
    for _, c in ipairs(status.conditions or {}) do
      if c.type == "Ready" and c.observedGeneration == obj.metadata.generation then
        if c.status == "True" then return say("Healthy", c.message) end
        return say(reasons[c.reason] or "Progressing", c.message)
      end
    end
    return unseen
  resource.customizations.health.pilotage.dev_FederatedResource: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    local reasons = {
      Paused = "Suspended",
      Stopped = "Suspended",
      InvalidSpec = "Degraded",
      NameClash = "Degraded",
      StartFailed = "Degraded",
      RestoreFailed = "Degraded",
      VolumesLost = "Degraded",
      RecordLost = "Degraded",
      DiskFull = "Degraded",
      CrashLoopBackOff = "Degraded",
      ServiceRefused = "Degraded",
      DowngradeRefused = "Degraded",
      UpgradeSkipsMajor = "Degraded",
      UpgradeSkipsRelease = "Degraded",
      RoleRemovalRefused = "Degraded",
      VolumeCannotShrink = "Degraded",
      VolumeClassDiffers = "Degraded",
      ClusterNameChanged = "Degraded",
      OverrideRefused = "Degraded",
    }
    for _, c in ipairs(status.conditions or {}) do
      if c.type == "Healthy" and c.observedGeneration == obj.metadata.generation then
        if c.status == "True" then return say("Healthy", c.message) end
        return say(reasons[c.reason] or "Progressing", c.message)
      end
    end
    return unseen
  resource.customizations.health.pilotage.dev_Pilot: |
    local status = obj.status or {}
    local function say(health, message) return {status = health, message = message or ""} end
    local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
    if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
    if status.observedGeneration ~= obj.metadata.generation then return unseen end
    if status.failing then return say("Degraded", status.message) end
    return say(status.healthy and "Healthy" or "Progressing", status.message)
