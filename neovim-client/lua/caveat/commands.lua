-- :Caveat and its subcommands.
local check = require("caveat.check")
local models = require("caveat.models")
local program = require("caveat.program")
local retrain = require("caveat.retrain")
local server = require("caveat.server")
local status = require("caveat.status")

local M = {}

local function detectors(...)
  return program.json({ "detectors", "--model", server.settings.model or "", "--large-model", server.settings.largeModel or "", ... })
end

local function usable_detectors()
  local rows, cause = detectors()
  local names = {}
  for _, row in ipairs(rows or {}) do
    if row.usable then
      table.insert(names, row.name)
    end
  end
  return names, cause
end

--- Call `use` with the name, which is asked for if it was not given.
local function chosen(name, prompt, choices, use)
  if name then
    return use(vim.fn.isdirectory(vim.fs.normalize(name)) == 1 and vim.fn.fnamemodify(vim.fs.normalize(name), ":p") or name)
  end
  local names, cause = choices()
  if cause then
    return status.notify(cause, vim.log.levels.ERROR)
  end
  vim.ui.select(names, { prompt = prompt }, function(choice)
    return choice and use(choice)
  end)
end

local function toggle(what)
  if what == nil then
    server.configure({ enabled = server.settings.enabled == false })
    return status.notify(server.settings.enabled and "on" or "off")
  end
  local language = what == "language" and vim.bo.filetype or what
  local disabled = server.settings.disabledLanguages or {}
  local others = vim.tbl_filter(function(name)
    return name ~= language
  end, disabled)
  local turning_off = #others == #disabled
  server.configure({ disabledLanguages = vim.list_extend(others, turning_off and { language } or {}) })
  status.notify((turning_off and "off for " or "on for ") .. language)
end

local SUBCOMMANDS = {
  cancel = {
    run = function()
      return check.cancel() or models.cancel() or retrain.cancel()
    end,
  },
  check = {
    complete = function()
      return { "uncommitted" }
    end,
    run = check.run,
    ranged = true,
  },
  clear = {
    run = function()
      server.execute("caveat.clear")
    end,
  },
  detector = {
    complete = usable_detectors,
    run = function(name)
      chosen(name, "Detector", usable_detectors, function(choice)
        local rows, cause = detectors("use", choice)
        if not rows then
          return status.notify(cause, vim.log.levels.ERROR)
        end
        server.configure({ detector = "" })
      end)
    end,
  },
  install = {
    run = function()
      program.install(function(step)
        status.set("installing", step)
        status.notify(step)
      end, function(cause)
        if cause then
          return status.fail("installing failed: " .. cause)
        end
        status.notify("installed")
        server.restart()
      end)
    end,
  },
  log = {
    run = function()
      vim.cmd("split +$ " .. vim.fn.fnameescape(vim.lsp.log.get_filename()))
      vim.bo.buftype = "nowrite"
    end,
  },
  large = {
    complete = function()
      return vim.list_extend({ "none" }, (models.names()))
    end,
    run = function(name)
      models.use_large(name)
    end,
  },
  model = {
    complete = models.names,
    run = function(name)
      chosen(name, "Model", models.names, function(choice)
        if name then
          return models.use(choice)
        end
        vim.ui.select({ "Try it first, on this project (about 5 minutes)", "Switch now" }, { prompt = choice }, function(_, index)
          return index and ({ models.try, models.use })[index](choice)
        end)
      end)
    end,
  },
  restart = { run = server.restart },
  trust = {
    complete = function()
      return { "off" }
    end,
    run = function(word)
      server.trust(word ~= "off")
    end,
  },
  retrain = {
    complete = function(lead)
      local named = vim.tbl_filter(function(name)
        return vim.startswith(name, lead)
      end, retrain.SOURCES)
      return vim.list_extend(named, vim.fn.getcompletion(lead, "file"))
    end,
    run = function(source, minutes)
      if not minutes and tonumber(source) and not vim.uv.fs_stat(source) then
        source, minutes = nil, source
      end
      retrain.start(source, tonumber(minutes) or minutes)
    end,
  },
  status = {
    run = function()
      vim.notify(status.text() .. (status.message ~= "" and " (" .. status.message .. ")" or ""))
    end,
  },
  toggle = {
    complete = function()
      return { "language" }
    end,
    run = toggle,
  },
  try = {
    complete = models.names,
    run = function(name, minutes)
      chosen(name, "Model to try", models.names, function(choice)
        models.try(choice, tonumber(minutes) or minutes)
      end)
    end,
  },
}

local function names()
  local sorted = vim.tbl_keys(SUBCOMMANDS)
  table.sort(sorted)
  return sorted
end

local function complete(lead, line, position)
  local subcommand = line:sub(1, position):match("^%s*%S+%s+(%S+)%s")
  local source = not subcommand and names or vim.tbl_get(SUBCOMMANDS, subcommand, "complete")
  return vim.tbl_filter(function(name)
    return subcommand == "retrain" or vim.startswith(name, lead)
  end, source and source(lead) or {})
end

function M.setup()
  vim.api.nvim_create_user_command("Caveat", function(call)
    local subcommand = SUBCOMMANDS[call.fargs[1] or "status"]
    if not subcommand then
      return status.notify("the subcommands are " .. table.concat(names(), ", "), vim.log.levels.ERROR)
    end
    if subcommand.ranged then
      return subcommand.run(call.fargs[2], call.range > 0 and { call.line1, call.line2 } or nil)
    end
    subcommand.run(unpack(call.fargs, 2))
  end, { nargs = "*", range = true, complete = complete, desc = "Caveat: see :help :Caveat" })
end

return M
