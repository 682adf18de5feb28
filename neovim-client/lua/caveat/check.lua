-- Check a buffer, some of its lines, or git's uncommitted changes, and say what came of it.
local server = require("caveat.server")
local status = require("caveat.status")

local M = {}

local SUBJECTS = { file = "a file was", names = "names were", imports = "some imports were", dependents = "other files were", ["function"] = "some functions were" }
local MOST_SUSPECTS = 3
local request

--- Calls `done` with the result, unless the command fails or is cancelled.
local function execute(command, argument, done)
  local id
  id = server.execute(command, argument, function(err, result)
    if request == id then
      request = nil
    end
    if err or result then
      done(result, err and err.message)
    end
  end)
  request = id
end

--- One after another. A file that cannot be checked is passed over, unless it is the only one.
local function check_all(buffers, argument, done)
  local lines, flagged, suspects, gaps = 0, {}, {}, {}
  local function from(index)
    local buffer = buffers[index]
    if not buffer then
      local empty = argument.uncommitted and "no line of code is uncommitted" or "there is no line of code to check"
      local summary = lines > 0 and ("%d of %d lines flagged"):format(#flagged, lines) or empty
      table.sort(suspects, function(one, other)
        return one.user_data > other.user_data
      end)
      suspects = vim.list_slice(suspects, 1, MOST_SUSPECTS)
      local places = vim.tbl_map(function(item)
        return ("%s:%d"):format(vim.fs.basename(vim.api.nvim_buf_get_name(item.bufnr)), item.lnum)
      end, suspects)
      summary = #places > 0 and ("%s; worth a look: %s"):format(summary, table.concat(places, ", ")) or summary
      status.notify(table.concat({ summary, unpack(vim.tbl_keys(gaps)) }, "; "))
      return done and done(vim.list_extend(flagged, suspects))
    end
    if not server.attached(buffer) then
      return from(index + 1)
    end
    execute("caveat.check", vim.tbl_extend("force", argument, { uri = vim.uri_from_bufnr(buffer) }), function(result, cause)
      if cause then
        status.notify(cause, vim.log.levels.ERROR)
        return #buffers > 1 and from(index + 1)
      end
      for _, gap in ipairs(result.unchecked) do
        gaps[("%s not checked: %s"):format(SUBJECTS[gap.what], gap.reason)] = true
      end
      for _, line in ipairs(result.files[1].lines) do
        lines = lines + 1
        if line.flagged or line.suspect then
          local why = line.evidence[1] and line.evidence[1].message or ("%.0f%% risk of a bug"):format(100 * line.defect_risk)
          why = line.cell and ("cell %d, line %d: %s"):format(line.cell, line.line, why) or why
          local text = (line.suspect and "worth a look, " or "") .. why .. ": " .. vim.trim(line.text)
          local item = { bufnr = buffer, lnum = line.cell and 1 or line.line, text = text, user_data = line.defect_risk }
          table.insert(line.flagged and flagged or suspects, item)
        end
      end
      from(index + 1)
    end)
  end
  from(1)
end

local function uncommitted()
  local name = vim.api.nvim_buf_get_name(0)
  local inside = vim.bo.buftype == "" and name ~= "" and name or vim.fn.getcwd()
  execute("caveat.changes", { uri = vim.uri_from_fname(inside) }, function(result, cause)
    if cause then
      return status.notify(cause, vim.log.levels.ERROR)
    end
    local buffers = vim.tbl_map(vim.uri_to_bufnr, result.uris)
    for _, buffer in ipairs(buffers) do
      pcall(vim.fn.bufload, buffer) -- It complains of a swap file, and loads all the same.
    end
    check_all(buffers, { uncommitted = true }, function(flagged)
      vim.fn.setqflist({}, " ", { title = "Caveat", items = flagged })
      vim.cmd("cwindow")
    end)
  end)
end

--- `lines` is the first and the last, from 1.
function M.run(what, lines)
  if what == "uncommitted" then
    return uncommitted()
  elseif what then
    return status.notify("check takes a range, or the word uncommitted", vim.log.levels.ERROR)
  end
  local range = lines and { start = { line = lines[1] - 1, character = 0 }, ["end"] = { line = lines[2], character = 0 } }
  local buffer = vim.api.nvim_get_current_buf()
  if not server.attached(buffer) then
    return status.notify("this buffer is not served: see :checkhealth caveat", vim.log.levels.WARN)
  end
  check_all({ buffer }, { range = range })
end

--- Returns whether a check was under way.
function M.cancel()
  local client, id = server.client(), request
  request = nil
  return client ~= nil and id ~= nil and client:cancel_request(id)
end

return M
