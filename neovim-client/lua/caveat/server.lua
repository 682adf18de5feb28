-- Keep one server running for every buffer, whatever its root, and give it the settings.
local ghost = require("caveat.ghost")
local program = require("caveat.program")
local status = require("caveat.status")

local M = { settings = {} }

local MOST_CRASHES, WITHIN_SECONDS = 5, 180
local crashes, given_up, stopping = {}, false, {}
local current

function M.client()
  return current and vim.lsp.get_client_by_id(current)
end

function M.enabled_in(buffer)
  local disabled = M.settings.disabledLanguages or {}
  return M.settings.enabled ~= false and not vim.list_contains(disabled, vim.bo[buffer].filetype)
end

local attach

local function attach_all()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    attach(buffer)
  end
end

local function on_exit(code, signal, id)
  if stopping[id] or vim.v.exiting ~= vim.NIL then
    return
  end
  current = nil
  status.forget_progress()
  crashes = vim.tbl_filter(function(time)
    return os.time() - time < WITHIN_SECONDS
  end, crashes)
  table.insert(crashes, os.time())
  if #crashes >= MOST_CRASHES then
    given_up = true
    return status.fail(("the server keeps ending (status %d, signal %d): see :Caveat log"):format(code, signal))
  end
  status.set("restarting")
  vim.defer_fn(attach_all, 200 * #crashes)
end

local function project()
  return vim.fs.root(vim.fn.getcwd(), ".git") or vim.fn.getcwd()
end

local function trust_mark()
  return vim.fs.joinpath(vim.fn.stdpath("state"), "caveat", "trusted", vim.fn.sha256(project()))
end

--- Whether a checker may be started from inside the project of the working folder.
function M.is_trusted()
  return vim.uv.fs_stat(trust_mark()) ~= nil
end

--- It lasts until it is taken back.
function M.trust(trusted)
  if trusted then
    vim.fn.mkdir(vim.fs.dirname(trust_mark()), "p")
    vim.fn.writefile({ project() }, trust_mark())
  else
    vim.fn.delete(trust_mark())
  end
  status.notify(("checkers inside %s %s be run"):format(project(), trusted and "may now" or "will not"))
  M.restart()
end

local function configuration(command)
  return {
    name = "caveat",
    cmd = vim.list_extend(vim.deepcopy(command), { "serve" }),
    capabilities = { experimental = { caveatStatus = true } },
    init_options = { trusted = M.is_trusted() },
    settings = { caveat = M.settings },
    handlers = {
      ["caveat/noSuggestion"] = function(_, params)
        vim.notify(params.message)
      end,
      ["caveat/stats"] = function(_, stats)
        status.count(stats)
      end,
      ["caveat/status"] = function(_, params)
        status.set(params.state, params.message, params.percentage)
      end,
      ["caveat/noLargeModel"] = function()
        require("caveat.models").offer_large()
      end,
    },
    on_init = function(client)
      status.set("idle")
      ghost.watch_answers(client)
      local shown = { update_in_insert = true, virtual_text = true }
      vim.diagnostic.config(shown, vim.lsp.diagnostic.get_namespace(client.id))
    end,
    on_attach = function(_, buffer)
      ghost.attach(buffer)
    end,
    on_exit = vim.schedule_wrap(on_exit),
  }
end

function attach(buffer)
  -- Buffers without a name would all have the same URI.
  local file = vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == "" and vim.api.nvim_buf_get_name(buffer) ~= ""
  if not file or given_up then
    return
  end
  if M.client() then
    return vim.lsp.buf_attach_client(buffer, current)
  end
  local command = program.find()
  if not command then
    given_up = true
    return status.fail(program.missing())
  end
  status.set("starting")
  local function never()
    return false
  end
  current = vim.lsp.start(configuration(command), { bufnr = buffer, reuse_client = never })
end

--- Whether the server has the buffer, which it is given if need be.
function M.attached(buffer)
  attach(buffer)
  return current ~= nil and vim.lsp.buf_is_attached(buffer, current)
end

function M.restart()
  local client = M.client()
  if client then
    stopping[client.id] = true
    client:stop(true)
  end
  current, crashes, given_up = nil, {}, false
  status.forget_progress()
  -- The old client leaves its buffers a moment after it is stopped.
  vim.defer_fn(attach_all, client and 200 or 0)
end

--- Change settings until Neovim ends. With none, the server only looks at the active detector again.
function M.configure(changes)
  for name, value in pairs(changes) do
    M.settings[name] = value
  end
  ghost.dismiss()
  require("caveat.next_edit").clear()
  local client = M.client()
  if client then
    client:notify("workspace/didChangeConfiguration", { settings = { caveat = M.settings } })
  end
end

--- Returns the request's id.
function M.execute(command, argument, done)
  local client = M.client()
  if not client then
    return status.notify("the server is not running: open a file, or see :checkhealth caveat", vim.log.levels.WARN)
  end
  local params = { command = command, arguments = { argument } }
  return select(2, client:request("workspace/executeCommand", params, done or function() end))
end

local resting = assert(vim.uv.new_timer())

--- The server takes a request for code actions as the cursor's place, and reads the code there beforehand.
local function tell_place()
  local client = M.client()
  if client and client.initialized and vim.lsp.buf_is_attached(0, client.id) then
    local params = vim.lsp.util.make_range_params(0, client.offset_encoding)
    params.context = { diagnostics = {}, triggerKind = 2 }
    client:request("textDocument/codeAction", params, function() end)
  end
end

function M.setup(options)
  M.settings, program.configured = options.settings, options.cmd
  local group = vim.api.nvim_create_augroup("caveat.server", {})
  vim.api.nvim_create_autocmd({ "BufEnter", "BufWritePost" }, {
    group = group,
    callback = function(event)
      vim.schedule_wrap(attach)(event.buf) -- once its file type is known
    end,
  })
  vim.api.nvim_create_autocmd({ "CursorMoved", "LspAttach" }, {
    group = group,
    callback = function()
      resting:start(100, 0, vim.schedule_wrap(tell_place))
    end,
  })
  M.restart()
end

return M
