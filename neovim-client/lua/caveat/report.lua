-- Show a few lines of figures below the editor.
local M = {}

function M.show(lines)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable, vim.bo[buffer].filetype = "wipe", false, "caveat"
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = buffer })
  -- Without the focus: the user may be in the middle of a word.
  vim.api.nvim_open_win(buffer, false, { split = "below", win = -1, height = #lines + 1, style = "minimal" })
end

return M
