-- List the models, and try one on the current project.
local program = require("caveat.program")
local report = require("caveat.report")
local server = require("caveat.server")
local status = require("caveat.status")

local M = {}

local WORTH_A_TRY = "Qwen/Qwen2.5-Coder-0.5B"
local request

--- Returns their names, or none and the cause.
function M.names()
  local rows, cause = program.json({ "models" })
  return vim.tbl_map(function(row)
    return row.name
  end, rows or {}), cause
end

function M.use(name)
  server.configure({ model = name, detector = "" })
end

local function lines_of(trial, name)
  local lines = { ("%-44s %11s %12s %8s"):format(trial.lines .. " lines", "exact lines", "typing saved", "time") }
  for _, model in ipairs(trial.models) do
    local figures = { 100 * model.exact_lines, 100 * model.characters_saved, model.milliseconds }
    table.insert(lines, ("%-44s %10.0f%% %11.0f%% %5.0f ms"):format(model.name:sub(-44), unpack(figures)))
  end
  table.insert(lines, "")
  vim.list_extend(lines, vim.split((trial.summary:gsub("%. ", ".\n")), "\n"))
  table.insert(lines, (":Caveat model %s switches until Neovim ends; `caveat models use` does so for good."):format(name))
  return lines
end

function M.try(name, minutes)
  local argument = { model = name, project = vim.fs.root(0, ".git") or vim.fn.getcwd(), minutes = minutes }
  local id = server.execute("caveat.tryModel", argument, function(err, trial)
    if err then
      return status.notify(err.message, vim.log.levels.ERROR)
    end
    return trial and report.show(lines_of(trial, name))
  end)
  if id and not (request and server.client().requests[request]) then
    request = id
    status.notify(("trying %s on %s (:Caveat cancel stops it)"):format(name, vim.fn.fnamemodify(argument.project, ":~")))
  end
end

--- Returns whether a trial was running.
function M.cancel()
  local client = server.client()
  if not (client and request and client.requests[request]) then
    return false
  end
  client:cancel_request(request)
  request = nil
  status.notify("trial cancelled")
  return true
end

local offered = false

--- Once for each user. It only notifies, since they may be in the middle of a word.
function M.offer_trial()
  local marker = vim.fs.joinpath(vim.fn.stdpath("state"), "caveat-offered-trial")
  if not offered and not vim.uv.fs_stat(marker) and server.settings.model ~= WORTH_A_TRY then
    vim.fn.mkdir(vim.fs.dirname(marker), "p")
    vim.fn.writefile({}, marker)
    status.notify(("a code model may suggest better. See :Caveat try %s"):format(WORTH_A_TRY))
  end
  offered = true
end

return M
