-- What the server is doing, for the status line and for messages.
local M = { state = "off", message = "" }

local retraining

local function redraw()
  vim.schedule(function()
    vim.cmd.redrawstatus({ bang = true })
  end)
end

function M.set(state, message, percentage)
  M.state, M.message, M.percentage = state, message or "", percentage
  redraw()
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
  return "Caveat: " .. state .. (retraining and ", " .. retraining or "")
end

function M.setup()
  local token
  vim.api.nvim_create_autocmd("LspProgress", {
    group = vim.api.nvim_create_augroup("caveat.status", {}),
    callback = function(event)
      local client, params = vim.lsp.get_client_by_id(event.data.client_id), event.data.params
      if client and client.name == "caveat" and (params.value.title == "Retraining" or params.token == token) then
        token = params.token
        local stage = (params.value.message or ""):lower():match("^%a+")
        retraining = "retraining" .. (stage and (" (%s%s)"):format(stage, percent(params.value.percentage)) or "")
        if params.value.kind == "end" then
          retraining = nil
        end
        redraw()
      end
    end,
  })
end

function M.forget_progress()
  retraining = nil
end

return M
