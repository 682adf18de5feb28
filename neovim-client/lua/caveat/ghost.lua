-- Neovim's inline completion, with each line's risk of a bug, partial accepts, and nothing stale.
--
-- Neovim 0.12 has no public way to ask for an invoked completion, or to drop ghost text that no longer
-- fits. All use of its private per-buffer "completor" is in this file, and :checkhealth looks for it.
local keys = require("caveat.keys")

local M = {}

local INVOKED, AUTOMATIC = 1, 2
local namespace = vim.api.nvim_create_namespace("nvim.lsp.inline_completion")
local client_id
local bindings = {}
-- The server's last answer: its item, and the buffer, place and line that it was given for.
local offer

local function completors()
  return vim.tbl_get(vim.lsp, "_capability", "all", "inline_completion")
end

function M.supported()
  local class = vim.lsp.inline_completion and completors()
  return class ~= nil and vim.iter({ "show", "request", "accept", "abort", "reset_timer" }):all(function(name)
    return type(class[name]) == "function"
  end)
end

local function completor_of(buffer)
  return M.supported() and completors().active[buffer] or nil
end

local function place()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return vim.api.nvim_get_current_buf(), row - 1, column
end

--- What is left of the offer, if the user has only typed or accepted its beginning.
local function remainder()
  local buffer, row, column = place()
  if not offer or offer.buffer ~= buffer or row < offer.row or not vim.startswith(vim.fn.mode(), "i") then
    return nil
  end
  local lines = vim.api.nvim_buf_get_lines(buffer, offer.row, row + 1, false)
  local right = lines[#lines]:sub(column + 1)
  lines[#lines] = lines[#lines]:sub(1, column)
  local present, whole = table.concat(lines, "\n"), offer.left .. offer.item.insertText
  local same_length = vim.api.nvim_buf_line_count(buffer) - row == offer.lines_below
  if same_length and right == offer.right and #present >= #offer.left and #present < #whole then
    return vim.startswith(whole, present) and whole:sub(#present + 1) or nil
  end
end

--- Scroll just enough to show all that Tab would accept.
local function reveal(lines_below)
  local hidden = vim.fn.winline() + lines_below - vim.fn.winheight(0)
  if hidden > 0 then
    vim.fn.winrestview({ topline = math.min(vim.fn.line("w0") + hidden, vim.fn.line(".")) })
  end
end

local function draw(buffer, row, column, text)
  local parts, lines, widths = vim.split(text, "\n", { plain = true }), {}, {}
  for index, part in ipairs(parts) do
    lines[index] = { { part, "CaveatGhost" } }
    widths[index] = vim.fn.strdisplaywidth(index == 1 and vim.api.nvim_get_current_line() .. part or part)
  end
  local widest = math.max(unpack(widths))
  for _, record in ipairs(offer.item.command.arguments[1].lines) do
    local index = record.line - row
    if lines[index] and record.flagged then
      local gap = (" "):rep(widest - widths[index] + (index == 1 and 1 or 2))
      local label = ("%s%3d%% !"):format(gap, math.floor(record.defect_risk * 100 + 0.5))
      local chunk = { label, "CaveatFlagged" }
      if index == 1 then -- after any closers right of the cursor
        vim.api.nvim_buf_set_extmark(buffer, namespace, row, column, { virt_text = { chunk }, virt_text_pos = "eol" })
      else
        table.insert(lines[index], chunk)
      end
    end
  end
  if offer.item.command.arguments[1].unfinished then
    table.insert(lines[#lines], { "  (unfinished)", "CaveatFlagged" })
  end
  vim.api.nvim_buf_set_extmark(buffer, namespace, row, column, {
    virt_text = lines[1],
    virt_text_pos = "inline",
    virt_lines = vim.list_slice(lines, 2),
    hl_mode = "combine",
  })
  reveal(#lines - 1)
end

--- Takes the place of the completor's `show`, which would put old text back after any key.
local function show(completor, hint)
  if completor.current and completor.current.client_id ~= client_id then
    keys.release(M)
    return completors().show(completor, hint)
  end
  completor:hide()
  local text = remainder()
  if not text then
    offer, completor.current = nil, nil
    return keys.release(M)
  end
  local buffer, row, column = place()
  completor.current = {
    _index = 1,
    client_id = client_id,
    insert_text = text,
    range = vim.range.lsp(buffer, {
      start = { line = row, character = column },
      ["end"] = { line = row, character = column },
    }, "utf-8"),
    command = offer.item.command,
  }
  draw(buffer, row, column, text)
  require("caveat.next_edit").clear()
  keys.hold(M, buffer, {
    { "i", bindings.accept, M.accept },
    { "i", bindings.word, function() return M.accept("word") end },
    { "i", bindings.line, function() return M.accept("line") end },
  })
end

function M.dismiss()
  local completor = offer and completor_of(offer.buffer)
  offer = nil
  keys.release(M)
  if completor then
    completor:abort()
  end
end

local PARTS = {
  word = function(text)
    local word = text:match("^%s*[^%w_%s\128-\255]*[%w_\128-\255]*")
    return word:match("^(%s*%S+)") or text
  end,
  line = function(text)
    return text:match("^%s*[^\n]*")
  end,
}

function M.accept(part)
  local completor = completor_of(vim.api.nvim_get_current_buf())
  if not completor then
    return false
  end
  show(completor) -- Keys typed ahead come before the events that would have done this.
  local item = completor.current
  if not item or item.client_id ~= client_id then
    return false
  end
  local text = part and PARTS[part](item.insert_text) or item.insert_text
  local command = text == item.insert_text and item.command or nil
  vim.o.undolevels = vim.o.undolevels -- Starts a new undo step.
  completor:accept({ client_id = client_id, insert_text = text, range = item.range, command = command })
  show(completor)
  if command then -- The server has the next part ready, so Neovim's own pause is skipped.
    vim.schedule(function()
      completor:reset_timer()
      completor:request(AUTOMATIC)
    end)
  end
  return true
end

function M.block()
  local completor = completor_of(vim.api.nvim_get_current_buf())
  if completor then
    -- After the events of the keys before it, whose automatic request would supersede this one.
    vim.schedule(function()
      completor:reset_timer()
      completor:request(INVOKED)
    end)
  else
    require("caveat.status").notify("this buffer is not served: see :checkhealth caveat", vim.log.levels.WARN)
  end
end

--- Keep each answer that is still for the text and cursor at hand, and drop any other.
function M.watch_answers(client)
  client_id = client.id
  local request, latest = client.request, nil
  function client.request(self, method, params, handler, ...)
    if method ~= "textDocument/inlineCompletion" then
      return request(self, method, params, handler, ...)
    end
    local function moment()
      return { vim.b.changedtick, place() }
    end
    local asked = moment()
    latest = asked
    return request(self, method, params, function(err, result, context)
      if latest ~= asked or not vim.deep_equal(asked, moment()) or not completor_of(context.bufnr) then
        return
      end
      local buffer, row, column = place()
      local line, item = vim.api.nvim_get_current_line(), result and result[1]
      offer = item and {
        item = item,
        buffer = buffer,
        row = row,
        left = line:sub(1, column),
        right = line:sub(column + 1),
        lines_below = vim.api.nvim_buf_line_count(buffer) - row,
      }
      handler(err, result, context)
      show(completor_of(buffer))
    end, ...)
  end
end

function M.attach(buffer)
  vim.lsp.inline_completion.enable(true, { bufnr = buffer })
  if bindings.block then
    vim.keymap.set("i", bindings.block, M.block, { buffer = buffer, desc = "Caveat: complete the whole block" })
  end
  vim.schedule(function() -- Neovim makes the completor after on_attach.
    local completor = completor_of(buffer)
    if completor then
      completor.show = show
    end
  end)
end

function M.setup(given)
  bindings = given
  vim.api.nvim_set_hl(0, "CaveatGhost", { link = "Comment", default = true })
  vim.api.nvim_set_hl(0, "CaveatFlagged", { link = "DiagnosticWarn", default = true })
  local group = vim.api.nvim_create_augroup("caveat.ghost", {})
  -- Unlike InsertLeave, ModeChanged also fires for CTRL-C.
  vim.api.nvim_create_autocmd("ModeChanged", { group = group, pattern = "i*:[^i]*", callback = M.dismiss })
  vim.api.nvim_create_autocmd("TextChangedI", {
    group = group,
    callback = function(event)
      local completor = offer and completor_of(event.buf)
      if completor then
        show(completor)
      end
    end,
  })
end

return M
