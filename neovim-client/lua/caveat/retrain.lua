-- Retrain through the server, and show the old and new figures side by side.
local report = require("caveat.report")
local server = require("caveat.server")
local status = require("caveat.status")

local M = {}

local FIGURES = {
  { "roc_auc", "ROC-AUC" },
  { "brier_skill", "Brier skill" },
  { "calibration_error", "Calibration error" },
}
local PURPOSES = { completion = "For completions", defect = "For squiggles" }
local COLLU_BENCH = "lt-asset/collu-bench"
M.SOURCES = { "history", "slips", COLLU_BENCH }
local request

local function lines_of(outcome)
  local new, old = outcome.metrics, outcome.previous.metrics
  local lines = {
    PURPOSES[outcome.role],
    ("%-20s %7s %7s"):format(new.lines .. " held-out " .. (new.unit or "lines"), "before", "after"),
  }
  for _, figure in ipairs(FIGURES) do
    table.insert(lines, ("%-20s %7.3f %7.3f"):format(figure[2], old[figure[1]], new[figure[1]]))
  end
  local baselines = new.baselines
  vim.list_extend(lines, {
    ("ROC-AUC of chance %.3f, text alone %.3f"):format(baselines.random.roc_auc, baselines["text-only"].roc_auc),
  })
  vim.list_extend(lines, vim.split((outcome.summary:gsub("([.;]) ", "%1\n")) .. "\n", "\n"))
  return lines
end

-- The source is a path, "history" for this repository's bug fixes, "slips" for those planted in its code, or Collu-Bench's name on the hub.
function M.start(source, minutes)
  local history = source == "history" and not vim.uv.fs_stat(source)
  local slips = source == "slips" and not vim.uv.fs_stat(source)
  if history or slips or not source then
    source = vim.fs.root(0, ".git") or vim.fn.getcwd()
  elseif source ~= COLLU_BENCH or vim.uv.fs_stat(source) then
    source = vim.fn.fnamemodify(vim.fs.normalize(source), ":p")
  end
  local argument = { source = source, minutes = minutes, history = history, slips = slips }
  local id = server.execute("caveat.retrain", argument, function(err, result)
    if err then
      return status.notify(err.message, vim.log.levels.ERROR)
    end
    local lines = {}
    for _, outcome in ipairs(result and result.detectors or {}) do
      if outcome.active then
        server.configure({ detector = "" })
      end
      vim.list_extend(lines, lines_of(outcome))
    end
    if #lines > 0 then
      report.show(lines)
    end
  end)
  local client = server.client()
  if id and not (request and client.requests[request]) then
    request = id
    status.notify("retraining on " .. vim.fn.fnamemodify(source, ":~") .. " (:Caveat cancel stops it)")
  end
end

function M.cancel()
  local client = server.client()
  if not (client and request and client.requests[request]) then
    return status.notify("no retraining is running")
  end
  client:cancel_request(request)
  request = nil
  status.notify("retraining cancelled; the next one resumes it")
end

return M
