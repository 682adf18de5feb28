-- List the models, try one on the current project, and turn the large one on.
local program = require("caveat.program")
local report = require("caveat.report")
local server = require("caveat.server")
local status = require("caveat.status")

local M = {}

local LARGE_MODEL = "HuggingFaceTB/SmolLM3-3B"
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
function M.offer_large()
  local marker = vim.fs.joinpath(vim.fn.stdpath("state"), "caveat-offered-large")
  if offered or vim.uv.fs_stat(marker) then
    return
  end
  offered = true
  vim.fn.mkdir(vim.fs.dirname(marker), "p")
  vim.fn.writefile({}, marker)
  status.notify("a larger model writes better blocks and finds more bugs. :Caveat large downloads it (6.2 GB)")
end

--- For every editor and command. It is downloaded and packed first, while the small one goes on completing.
function M.use_large(name)
  name = name or LARGE_MODEL
  if name ~= "none" then
    status.notify(("getting %s ready; this takes some minutes"):format(name))
  end
  program.json({ "models", "use", "--large=" .. name }, function(_, cause)
    if cause then
      return status.notify(cause, vim.log.levels.ERROR)
    end
    server.configure({ largeModel = "" })
    status.notify(name == "none" and "the large model is off" or name .. " now writes blocks and checks")
  end)
end

return M
