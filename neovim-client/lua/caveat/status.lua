-- What the server is doing, for the status line and for messages.
local M = { state = "off", message = "" }

local SHOWN = { Checking = "checking", Retraining = "retraining" }
local work = {} -- by token

local function redraw()
  vim.schedule(function()
    vim.cmd.redrawstatus({ bang = true })
  end)
end

function M.set(state, message, percentage)
  M.state, M.message, M.percentage = state, message or "", percentage
  redraw()
end

function M.count(stats)
  M.stats = stats
  redraw()
end

local function worth(stats)
  local saved, squiggled = stats.characters_saved, stats.squiggled_lines
  return (saved > 0 and (" · %d saved"):format(saved) or "")
    .. (squiggled > 0 and (" · %d/%d squiggles edited"):format(stats.squiggled_lines_edited, squiggled) or "")
end

function M.notify(message, level)
  vim.notify("Caveat: " .. message, level or vim.log.levels.INFO)
end

function M.fail(message)
  M.set("failed", message)
  M.notify(message, vim.log.levels.ERROR)
end

local function percent(number)
  return type(number) == "number" and (" %d%%"):format(number) or ""
end

function M.text()
  local server = package.loaded["caveat.server"]
  local state = server and not server.enabled_in(0) and "off" or M.state .. percent(M.percentage)
  local words = vim.tbl_values(work)
  table.sort(words)
  return "Caveat: " .. table.concat({ state, unpack(words) }, ", ") .. (M.stats and state ~= "off" and worth(M.stats) or "")
end

function M.setup()
  vim.api.nvim_create_autocmd("LspProgress", {
    group = vim.api.nvim_create_augroup("caveat.status", {}),
    callback = function(event)
      local client, params = vim.lsp.get_client_by_id(event.data.client_id), event.data.params
      local value = params.value
      local what = client and client.name == "caveat" and (SHOWN[value.title] or (work[params.token] or ""):match("^%a+"))
      if what then
        local stage = (value.message or ""):lower():match("^%a+")
        local detail = stage and (" (%s%s)"):format(stage, percent(value.percentage)) or percent(value.percentage)
        work[params.token] = value.kind ~= "end" and what .. detail or nil
        redraw()
      end
    end,
  })
end

function M.forget_progress()
  work = {}
end

return M
