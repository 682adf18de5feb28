-- Map the accepting keys only while there is ghost text, so that otherwise they keep their meaning.
local M = {}

local bindings, ghost = {}, nil
local held -- the buffer, and its own mappings that ours have displaced

function M.setup(keys, actions)
  bindings, ghost = keys, actions
end

function M.attach(buffer)
  if bindings.block then
    vim.keymap.set("i", bindings.block, ghost.block, { buffer = buffer, desc = "Caveat: complete the whole block" })
  end
end

function M.release()
  local was = held
  held = nil
  if not was or not vim.api.nvim_buf_is_valid(was.buffer) then
    return
  end
  vim.api.nvim_buf_call(was.buffer, function()
    for key, earlier in pairs(was.displaced) do
      pcall(vim.keymap.del, "i", key, { buffer = was.buffer })
      if earlier.buffer == 1 then
        vim.fn.mapset(earlier)
      end
    end
  end)
end

function M.hold(buffer)
  if held and held.buffer == buffer then
    return
  end
  M.release()
  held = { buffer = buffer, displaced = {} }
  for _, action in ipairs({ "accept", "word", "line" }) do
    local key = bindings[action]
    if key then
      held.displaced[key] = vim.fn.maparg(key, "i", false, true)
      vim.keymap.set("i", key, function()
        if not ghost.accept(action ~= "accept" and action or nil) then
          M.release()
          vim.api.nvim_feedkeys(vim.keycode(key), "im", false)
        end
      end, { buffer = buffer, desc = "Caveat: accept" })
    end
  end
end

return M
