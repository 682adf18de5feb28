-- Find the `caveat` program, run it, or install it.
local M = {}

local checkout = vim.fs.normalize(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h"))
local own = vim.fs.joinpath(vim.fn.stdpath("data"), "caveat")
local scripts = vim.fn.has("win32") == 1 and "Scripts" or "bin"

--- The user's `cmd`, which replaces the search.
M.configured = nil

--- The command without its subcommand, or nil.
function M.find()
  if M.configured then
    return vim.fn.executable(M.configured[1]) == 1 and M.configured or nil
  end
  local places = { vim.fs.joinpath(own, scripts, "caveat"), vim.fs.joinpath(checkout, ".venv", scripts, "caveat"), "caveat" }
  for _, place in ipairs(places) do
    if vim.fn.executable(place) == 1 then
      return { vim.fn.exepath(place) }
    end
  end
end

function M.missing()
  if M.configured then
    return ("cannot run %s, the cmd of setup()"):format(M.configured[1])
  end
  return "the server is not installed: run :Caveat install"
end

local function last_line(text)
  return (vim.trim(text or ""):match("[^\n]*$"):gsub("^caveat: ", ""))
end

local function document_of(result)
  if result.code ~= 0 then
    return nil, last_line(result.stderr)
  end
  return vim.json.decode(result.stdout, { luanil = { object = true } })
end

--- Run a subcommand with --json. Gives the document, or nil and the cause: to `done`, or else by waiting for it.
function M.json(arguments, done)
  local command = M.find()
  if not command then
    if done then
      return done(nil, M.missing())
    end
    return nil, M.missing()
  end
  local line = vim.iter({ command, arguments, { "--json" } }):flatten():totable()
  local process = vim.system(line, { text = true, cwd = checkout }, done and vim.schedule_wrap(function(result)
    done(document_of(result))
  end))
  if not done then
    return document_of(process:wait())
  end
end

--- Install the checkout that this plugin is in. Calls `done` with nil, or with the cause of a failure.
function M.install(on_step, done)
  local python = vim.fn.exepath("python3") ~= "" and vim.fn.exepath("python3") or vim.fn.exepath("python")
  if python == "" then
    return done("installing needs Python 3.11 or newer")
  end
  local function step(_, text)
    if text then
      vim.schedule_wrap(on_step)(last_line(text))
    end
  end
  local command = { python, vim.fs.joinpath(checkout, "install.py"), own, "--editable", checkout }
  vim.system(command, { text = true, stdout = step }, vim.schedule_wrap(function(result)
    done(result.code ~= 0 and last_line(result.stderr) or nil)
  end))
end

return M
