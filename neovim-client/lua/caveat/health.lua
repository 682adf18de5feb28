-- :checkhealth caveat
local M = {}

function M.check()
  local health = vim.health
  health.start("Caveat")
  if vim.fn.has("nvim-0.12") == 0 then
    return health.error("Caveat needs Neovim 0.12 or newer, for its inline completion.")
  end
  if require("caveat.ghost").supported() then
    health.ok("Neovim's inline completion works as expected")
  else
    health.error("Neovim's inline completion has changed: risks and partial accepts are off", "Update Caveat.")
  end
  if vim.fn.exists(":Caveat") ~= 2 then
    health.warn("setup() has not been called", "Add require('caveat').setup() to init.lua.")
  end

  local program, server, status = require("caveat.program"), require("caveat.server"), require("caveat.status")
  local arguments = { "doctor" }
  for _, name in ipairs({ "model", "detector", "device", "threads" }) do
    if (server.settings[name] or "") ~= "" then
      table.insert(arguments, ("--%s=%s"):format(name, server.settings[name]))
    end
  end
  if server.is_trusted() then
    table.insert(arguments, "--trust")
  end
  local report, cause = program.json(arguments)
  if not report then
    return health.error(cause)
  end
  health.ok(("caveat %s: %s"):format(report.versions.caveat, table.concat(program.find(), " ")))
  if report.speed then
    local speed = report.speed.decode_tokens_per_second
    health.ok(("%s on %s: %.0f tokens a second"):format(report.model.name, report.machine.device, speed))
  end
  if report.detector then
    health.ok("detector: " .. report.detector.name)
  end
  for _, problem in ipairs(report.problems) do
    health.warn(problem)
  end
  if status.state == "failed" then
    health.error("the server failed: " .. status.message)
  else
    health.info("the server is " .. status.state)
  end
end

return M
