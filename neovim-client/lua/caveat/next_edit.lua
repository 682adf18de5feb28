-- Show the next edit in place as a small diff, or as a pointer. Tab goes there, and Tab applies it.
local keys = require("caveat.keys")

local M = {}

local PAUSE = 350 -- milliseconds
local NEAR = 2 -- lines from the cursor, within which a mere move of it brings an edit up
local namespace = vim.api.nvim_create_namespace("caveat.next_edit")
local timer = assert(vim.uv.new_timer())
local bindings = {}
local shown -- the edit, with the buffer and the cursor's row that it is shown at
local question, is_edited = 0, false

local function client()
  return require("caveat.server").client()
end

local function cursor_row()
  return vim.api.nvim_win_get_cursor(0)[1] - 1
end

local function is_here(edit)
  return vim.uri_to_fname(edit.uri) == vim.api.nvim_buf_get_name(0)
end

local function is_at(edit)
  return is_here(edit) and edit.range.start.line <= cursor_row() and cursor_row() <= edit.range["end"].line
end

local function line_at(row)
  return vim.api.nvim_buf_get_lines(0, row, row + 1, false)[1] or ""
end

local function place_of(position)
  return position.line, vim.str_byteindex(line_at(position.line), client().offset_encoding, position.character, false)
end

local function mark(row, column, options)
  vim.api.nvim_buf_set_extmark(0, namespace, row, column, vim.tbl_extend("keep", options, { strict = false }))
end

local function draw_diff(edit)
  local row, column = place_of(edit.range.start)
  local end_row, end_column = place_of(edit.range["end"])
  mark(row, column, { end_row = end_row, end_col = end_column, hl_group = "CaveatRemoved" })
  local lines = vim.tbl_map(function(line)
    return { { line, "CaveatAdded" } }
  end, vim.split(edit.newText, "\r?\n"))
  mark(end_row, end_column, { virt_text = lines[1], virt_text_pos = "inline", virt_lines = vim.list_slice(lines, 2) })
end

local function draw()
  local edit, key = shown.edit, bindings.accept and bindings.accept:gsub("[<>]", "") or "Caveat"
  local row, note = edit.range.start.line, nil
  vim.api.nvim_buf_clear_namespace(0, namespace, 0, -1)
  if is_here(edit) then
    draw_diff(edit)
  end
  if is_here(edit) and vim.fn.line("w0") <= row + 1 and row < vim.fn.line("w$") and vim.fn.foldclosed(row + 1) < 0 then
    note = is_at(edit) and "apply" or "go here"
  else
    local file = is_here(edit) and "line " or vim.fn.fnamemodify(vim.uri_to_fname(edit.uri), ":~:.") .. ":"
    row, note = cursor_row(), ("next edit, in %s%d"):format(file, row + 1)
  end
  mark(row, 0, { virt_text = { { (" %s: %s"):format(key, note), "CaveatGhost" } } })
end

function M.clear()
  question, is_edited = question + 1, false
  timer:stop()
  if shown and vim.api.nvim_buf_is_valid(shown.buffer) then
    vim.api.nvim_buf_clear_namespace(shown.buffer, namespace, 0, -1)
  end
  shown = nil
  keys.release(M)
end

local function show(edit)
  M.clear()
  shown = { edit = edit, buffer = vim.api.nvim_get_current_buf(), tick = vim.b.changedtick, row = cursor_row() }
  draw()
  -- In Insert mode, Escape only leaves it: that is how most edits end.
  keys.hold(M, shown.buffer, {
    { "i", bindings.accept, M.take },
    { "n", bindings.accept, M.take },
    { "n", bindings.refuse, M.refuse },
  })
end

local function is_current()
  return shown ~= nil and shown.buffer == vim.api.nvim_get_current_buf() and shown.tick == vim.b.changedtick
end

local function ask(after_an_edit, after_an_accept)
  local server, asked, tick = client(), question, vim.b.changedtick
  if not (server and server.initialized and vim.lsp.buf_is_attached(0, server.id)) then
    return
  end
  server:request("caveat/nextEdit", vim.lsp.util.make_position_params(0, server.offset_encoding), function(_, result)
    if asked ~= question or tick ~= vim.b.changedtick then
      return
    end
    is_edited = false
    local edit = result and result.edits[1]
    local is_near = edit and is_here(edit) and math.abs(edit.range.start.line - cursor_row()) <= NEAR
    -- On an empty line Tab indents.
    local is_indenting = vim.fn.mode() == "i" and not line_at(cursor_row()):find("%S") and not after_an_accept
    if edit and (after_an_edit or is_near) and not is_indenting and not keys.are_held() and vim.fn.pumvisible() == 0 then
      show(edit)
    end
  end)
end

local function ask_after(pause, after_an_edit)
  M.clear()
  is_edited = after_an_edit
  if require("caveat.server").settings.nextEdits ~= false then
    timer:start(pause, 0, vim.schedule_wrap(function()
      ask(after_an_edit, pause == 0)
    end))
  end
end

--- Go to the edit; or apply it, if the cursor is there. Returns whether there was one.
function M.take()
  if not (is_current() and client()) then
    return false
  end
  local edit = shown.edit
  if is_at(edit) then
    vim.o.undolevels = vim.o.undolevels -- Starts a new undo step.
    vim.lsp.util.apply_text_edits({ vim.deepcopy(edit) }, shown.buffer, client().offset_encoding)
    vim.o.undolevels = vim.o.undolevels
    vim.schedule(function() -- after the event for this change
      ask_after(0, true)
    end)
    return true
  end
  local start = edit.range.start
  vim.lsp.util.show_document({ uri = edit.uri, range = { start = start, ["end"] = start } }, client().offset_encoding)
  show(edit)
  return true
end

function M.refuse()
  local was_shown = is_current()
  M.clear()
  if was_shown then
    require("caveat.server").execute("caveat.refuseEdit", vim.empty_dict())
  end
  return was_shown
end

function M.setup(given)
  bindings = given
  vim.api.nvim_set_hl(0, "CaveatRemoved", { link = "DiffDelete", default = true })
  vim.api.nvim_set_hl(0, "CaveatAdded", { link = "DiffAdd", default = true })
  local group = vim.api.nvim_create_augroup("caveat.next_edit", {})
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    group = group,
    callback = function()
      if not is_current() then
        ask_after(PAUSE, true)
      end
    end,
  })
  vim.api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI", "WinScrolled", "BufEnter" }, {
    group = group,
    callback = function()
      if is_current() and client() and (cursor_row() == shown.row or is_at(shown.edit)) then
        draw()
      else
        ask_after(PAUSE, is_edited)
      end
    end,
  })
end

return M
