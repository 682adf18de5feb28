-- Map keys only while something is offered, so that otherwise they keep their meaning.
local M = {}

local held -- who holds them, in which buffer, and its own mappings that ours have displaced

function M.are_held()
  return held ~= nil
end

function M.release(owner)
  local was = held
  if not was or was.owner ~= owner then
    return
  end
  held = nil
  if not vim.api.nvim_buf_is_valid(was.buffer) then
    return
  end
  vim.api.nvim_buf_call(was.buffer, function()
    for _, displaced in ipairs(was.displaced) do
      local mode, key, earlier = unpack(displaced)
      pcall(vim.keymap.del, mode, key, { buffer = was.buffer })
      if earlier.buffer == 1 then
        vim.fn.mapset(earlier)
      end
    end
  end)
end

--- Each mapping is a mode, a key or false, and a function that returns whether it has used the key.
function M.hold(owner, buffer, mappings)
  if held and held.owner == owner and held.buffer == buffer then
    return
  end
  M.release(held and held.owner)
  held = { owner = owner, buffer = buffer, displaced = {} }
  for _, mapping in ipairs(mappings) do
    local mode, key, act = unpack(mapping, 1, 3)
    if key then
      table.insert(held.displaced, { mode, key, vim.fn.maparg(key, mode, false, true) })
      vim.keymap.set(mode, key, function()
        if not act() then
          M.release(owner)
          vim.api.nvim_feedkeys(vim.keycode(key), "im", false)
        end
      end, { buffer = buffer, desc = "Caveat: take or drop what is offered" })
    end
  end
end

return M
