-- Only a condition of the current generation counts, so the last release's result passes nothing.
local current = {}
if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
  for _, condition in ipairs(obj.status.conditions or {}) do
    if condition.observedGeneration == obj.metadata.generation then
      current[condition.type] = condition
    end
  end
end

local ready, stalled = current.Ready, current.Stalled
if ready == nil then
  return { status = "Progressing", message = "Waiting for runwitness" }
elseif stalled ~= nil and stalled.status == "True" then
  return { status = "Degraded", message = stalled.message }
elseif ready.status == "True" then
  return { status = "Healthy", message = ready.message }
elseif ready.reason == "Suspended" then
  return { status = "Suspended", message = ready.message }
end
return { status = "Progressing", message = ready.message }
