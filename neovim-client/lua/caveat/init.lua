-- The plugin's public functions. See :help caveat.
local M = {}

local defaults = {
  cmd = nil,
  -- Neovim already waits 200 ms before it asks.
  settings = { delay = 0 },
  keys = { accept = "<Tab>", word = "<M-w>", line = "<M-l>", block = "<M-\\>", refuse = "<Esc>" },
}

function M.setup(options)
  if vim.fn.has("nvim-0.12") == 0 then
    vim.notify("Caveat needs Neovim 0.12 or newer, for its inline completion.", vim.log.levels.ERROR)
    return
  end
  options = vim.tbl_deep_extend("force", defaults, options or {})
  local doc = vim.fs.dirname(vim.api.nvim_get_runtime_file("doc/caveat.txt", false)[1]) or ""
  if not vim.uv.fs_stat(doc .. "/tags") then -- No plugin manager has indexed the help.
    pcall(vim.cmd.helptags, doc)
  end
  require("caveat.commands").setup()
  require("caveat.status").setup()
  require("caveat.ghost").setup(options.keys)
  require("caveat.next_edit").setup(options.keys)
  require("caveat.server").setup(options)
end

--- Accept the ghost text: all of it, or with "word" or "line" that much. With none, go to the next edit or
--- apply it. Returns whether there was either.
function M.accept(part)
  return require("caveat.ghost").accept(part) or (not part and require("caveat.next_edit").take())
end

--- Ask for the whole block at the cursor, without the gate.
function M.block()
  require("caveat.ghost").block()
end

--- A few words for 'statusline'.
function M.status()
  return require("caveat.status").text()
end

return M
