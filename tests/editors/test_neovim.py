"""The plugin in a real, headless Neovim."""

import json
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pynvim
import pytest
from rich.console import Console
from rich.text import Text

from support import SMALL_MODEL
from support.editor import environment, gone, scripted_command
from support.next_edits import RENAMING
from support.repositories import write

ROOT = Path(__file__).parents[2]
OUTPUT = Path(__file__).with_name("output")
GHOST = """
local namespace = vim.api.nvim_create_namespace('nvim.lsp.inline_completion')
local text, risks = {}, {}
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })) do
  for _, line in ipairs({ mark[4].virt_text, unpack(mark[4].virt_lines or {}) }) do
    for _, chunk in ipairs(line) do
      table.insert(chunk[2] == 'CaveatGhost' and text or risks, chunk[1])
    end
  end
end
return { table.concat(text, '\\n'), risks }
"""


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def words_of(process):
    """A short-lived child, such as git, may have ended since it was listed."""
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def listens(path):
    """A socket's file exists a moment before it takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class Neovim:
    def __init__(self, tools, folder, options):
        self.program, self.socket = tools / "nvim" / "bin" / "nvim", folder / "nvim.sock"
        setup = f"vim.opt.rtp:append({str(ROOT / 'neovim-client')!r});"
        setup += "require('caveat').setup(vim.json.decode(vim.env.OPTIONS))"
        keep_messages = "notes = {}; vim.notify = function(message) table.insert(notes, message) end"
        line = [self.program, "--clean", "--headless", "-n", "--listen", self.socket]
        places = {f"XDG_{kind}_HOME": folder / kind for kind in ("DATA", "STATE")}
        self.process = psutil.Popen(
            [*line, "-c", f"lua {keep_messages}", "-c", f"lua {setup}"],
            env=environment(OPTIONS=json.dumps(options), **places),
            stdin=subprocess.DEVNULL,
            cwd=folder,
        )
        until(lambda: listens(self.socket))
        self.api = pynvim.attach("socket", path=str(self.socket))
        self.lua, self.command, self.keys = self.api.exec_lua, self.api.command, self.api.input

    def open(self, path):
        self.command(f"edit {path}")
        until(lambda: self.status() == "Caveat: ready")

    def status(self):
        return self.lua("return require('caveat').status()").partition(" · ")[0]  # without the counts

    def lines(self):
        return self.api.current.buffer[:]

    def ghost(self):
        return self.lua(GHOST)[0]

    def risks(self):
        return self.lua(GHOST)[1]

    def squiggles(self):
        found = self.lua("return vim.diagnostic.get(0)")
        return sorted(
            (one["lnum"] + 1, self.lines()[one["lnum"]][one["col"] : one["end_col"]]) for one in found
        )

    def windows(self):
        return "\n".join(
            line for window in self.api.windows if window != self.api.current.window for line in window.buffer
        )

    def notes(self):
        return self.lua("return notes")

    def servers(self):
        return [child for child in self.process.children() if not gone([child])]

    def screenshot(self, name, keys, condition):
        """Through a terminal that shows the same Neovim."""
        tmux = ["tmux", "-S", self.socket.with_name("tmux.sock"), "-u"]
        remote = f"{self.program} --remote-ui --server {self.socket}"
        subprocess.run([*tmux, "new-session", "-d", "-x", "104", "-y", "19", remote], check=True)
        until(lambda: self.api.api.list_uis())
        self.keys(keys)
        until(condition)
        time.sleep(2)
        screen = subprocess.run(
            [*tmux, "capture-pane", "-e", "-p", "-N"], capture_output=True, text=True, check=True
        )
        console = Console(record=True, width=104, file=(OUTPUT / "screen.txt").open("w"))
        console.print(Text.from_ansi(screen.stdout.rstrip("\n")), no_wrap=True, crop=True)
        page = '<meta charset=utf-8><body style="margin:0;background:#14161b">'
        page += '<pre style="margin:8px;color:#e0e2ea;font:15px/18px DejaVu Sans Mono">{code}</pre>'
        console.save_html(str(OUTPUT / "screen.html"), code_format=page, inline_styles=True)
        subprocess.run(
            ["node", Path(__file__).with_name("screenshot.mjs"), OUTPUT / "screen.html", OUTPUT / name],
            check=True,
        )
        subprocess.run([*tmux, "kill-server"], check=True)


@pytest.fixture
def start(tools, tmp_path):
    started = []

    def start(**options):
        started.append(Neovim(tools, tmp_path, options))
        return started[-1]

    yield start
    for neovim in started:
        neovim.api.close()
        if neovim.process.poll() is None:
            neovim.process.kill()
        neovim.process.wait()


@pytest.fixture
def scripted(start, tmp_path, plain_detector):
    def scripted(script, text, seconds=0, **settings):
        log = tmp_path / "events.jsonl"
        command = scripted_command(script=script, seconds=seconds, log=log, detector=plain_detector)
        neovim = start(cmd=command, settings={"gate": False} | settings)
        neovim.decodes = lambda: log.read_text().count('"decode"')
        (tmp_path / "a.py").write_bytes(text.encode())
        neovim.open(tmp_path / "a.py")
        return neovim

    return scripted


def test_type_accept_squiggle_hover_edit_check_and_quit(start, project):
    neovim = start(settings={"model": SMALL_MODEL, "sensitivity": "strict"})
    neovim.open(project / "inventory.py")
    neovim.keys("11GA<CR>sold: bool = F")
    assert until(neovim.ghost).startswith("alse")
    neovim.keys("<Esc>u")

    neovim.keys("Go<M-\\>")
    until(lambda: "\n" in neovim.ghost() and neovim.risks())
    ghost, flagged = neovim.ghost(), sum("!" in risk for risk in neovim.risks())
    neovim.keys("<Tab>")
    squiggles = until(neovim.squiggles)
    assert len(squiggles) == flagged
    assert ghost in "\n".join(neovim.lines())
    line, text = squiggles[0]
    assert text in neovim.lines()[line - 1].strip()

    neovim.keys(f"<Esc>{line}G$K")
    until(lambda: "Chance of a bug" in neovim.windows())
    neovim.keys("x")
    until(lambda: neovim.squiggles() == squiggles[1:])
    neovim.keys("u")
    until(lambda: neovim.squiggles() == squiggles)

    neovim.command("Caveat check")
    until(lambda: "lines flagged" in "".join(neovim.notes()))
    neovim.keys("16G$K")
    until(lambda: "No sign of a problem" in neovim.windows())

    neovim.command("Caveat check uncommitted")
    until(lambda: any("no attribute 'joinpath'" in one["text"] for one in neovim.api.call("getqflist")))
    neovim.command(f"cclose | hide edit {project / 'paths.py'} | Caveat clear")
    until(lambda: not neovim.squiggles())
    neovim.command("5Caveat check")
    assert until(neovim.squiggles) == [(5, "joinpath")]
    until(lambda: "1 of 1 lines flagged" in "".join(neovim.notes()))
    neovim.lua("vim.ui.select = function(items, _, choose) offered = #items; choose(items[1], 1) end")
    neovim.keys("5Ggra")
    until(lambda: neovim.lines()[4] == "    return os.path.join(root, name)" and not neovim.squiggles())
    assert neovim.lua("return offered") >= 2  # Names that take other arguments are not offered.

    servers = neovim.servers()
    neovim.keys(":qa!<CR>")
    until(lambda: gone([neovim.process, *servers]), 10)


@pytest.mark.long
def test_completing_goes_on_while_it_retrains_and_the_new_detector_can_be_chosen(start, project):
    neovim = start(settings={"model": SMALL_MODEL})
    neovim.open(project / "inventory.py")
    until(lambda: "with the detector" in (neovim.lua("return require('caveat.status').message") or ""))
    neovim.command(f"Caveat retrain {project} 0.1")
    until(lambda: "retraining" in neovim.status())
    neovim.keys("11GA<CR>sold: bool = F")
    assert until(neovim.ghost).startswith("alse")
    assert "retraining" in neovim.status()
    neovim.keys("<Esc>")
    until(lambda: "before   after" in neovim.windows(), 500)
    trained = [
        name
        for name in neovim.api.call("getcompletion", "Caveat detector ", "cmdline")
        if "warehouse" in name
    ]
    neovim.command(f"Caveat detector {trained[0]}")
    until(lambda: trained[0] in neovim.lua("return require('caveat.status').message"))


def test_a_dos_file_stays_one(scripted, tmp_path):
    neovim = scripted("a = 1\n    return a", "def f():\r\n    \r\n")
    neovim.keys("GA")
    until(neovim.ghost)
    neovim.keys("<Tab><Esc>:w<CR>")
    until(lambda: (tmp_path / "a.py").read_bytes() == b"def f():\r\n    a = 1\r\n    return a\r\n")
    assert "\r" not in "".join(neovim.lines())


def test_one_server_for_two_repositories_and_it_comes_back(scripted, tmp_path):
    neovim = scripted("¿size(s)", 's = "🙂é"; n = \n')
    for name in ("one", "two"):
        (tmp_path / name / ".git").mkdir(parents=True)
        (tmp_path / name / "b.py").write_text('s = "🙂é"; n = \n')
        neovim.open(tmp_path / name / "b.py")
        until(lambda: neovim.lua("return #vim.lsp.get_clients({ bufnr = 0 })") == 1)
    (server,) = neovim.servers()
    server.kill()
    until(lambda: neovim.servers() not in ([], [server]) and neovim.status() == "Caveat: ready")
    neovim.keys("A")
    assert until(neovim.ghost) == "size(s)"
    neovim.keys("<Tab>")
    assert until(lambda: neovim.lua("return vim.diagnostic.get(0)"))[0]["end_col"] == 22
    assert len(neovim.servers()) == 1


def test_accepting_a_word_a_line_and_typing_along(scripted):
    neovim = scripted("total = ¿price * count\n    return ¿total\n", "def f():\n    \n")
    neovim.keys("GA")
    until(neovim.ghost)
    assert [risk.strip()[-1] for risk in neovim.risks()] == ["!", "!"]
    neovim.keys("to")
    until(lambda: neovim.ghost() == "tal = price * count\n    return total")
    assert neovim.squiggles() == []
    neovim.keys("<M-w>")
    assert until(neovim.squiggles) == [(2, "total")]
    neovim.keys("<M-l><M-l>")
    until(lambda: neovim.squiggles() == [(2, "price"), (3, "total")])
    assert neovim.lines() == ["def f():", "    total = price * count", "    return total"]


def test_a_suggestion_comes_in_parts_and_the_large_model_is_offered_once(scripted):
    neovim = scripted("total + price(¿count)\n", "x = \n", gate=True)
    neovim.keys("A")
    assert until(neovim.ghost) == "total + price("
    neovim.keys("<Tab>")
    until(lambda: neovim.lines() == ["x = total + price("] and neovim.ghost() == "total + price(")
    neovim.keys("9)<Esc>")
    until(lambda: neovim.lines() == ["x = total + price(9)"])
    assert neovim.squiggles() == []
    until(lambda: ["Caveat large" in note for note in neovim.notes()].count(True) == 1)
    neovim.lua("package.loaded['caveat.models'] = nil; require('caveat.models').offer_large()")
    assert ["Caveat large" in note for note in neovim.notes()].count(True) == 1


@pytest.mark.long
def test_a_model_is_tried_from_the_picker(start, project, tiny):
    neovim = start(settings={"model": str(tiny())})
    neovim.open(project / "inventory.py")
    neovim.lua(
        """local name = ...
        vim.ui.select = function(items, _, choose)
          local index = vim.fn.index(items, name) + 1
          choose(items[math.max(index, 1)], math.max(index, 1))
        end""",
        SMALL_MODEL,
    )
    neovim.command("Caveat model")
    until(lambda: f"Switch to {SMALL_MODEL}" in neovim.windows(), 500)


def test_no_stale_ghost_text_and_no_queue(scripted):
    neovim = scripted("price * count\n", "total = \n", seconds=0.1)
    neovim.keys("A")
    until(neovim.ghost)
    neovim.keys("9<Tab>")
    until(lambda: len(neovim.lines()[0]) > 9)
    assert neovim.lines()[0].rstrip() == "total = 9"
    before = neovim.decodes()
    for count in range(200):
        neovim.keys("x")
        time.sleep(0.25 if count % 50 == 25 else 0.01)  # Some pauses let a request out, to be overtaken.
        assert neovim.ghost() == ""
    assert until(neovim.ghost) == "price * count"
    assert neovim.decodes() - before <= 8


@pytest.mark.long
def test_commands_health_and_help(start, project):
    neovim = start(settings={"model": SMALL_MODEL})
    neovim.open(project / "inventory.py")
    assert neovim.api.call("getcompletion", "Caveat re", "cmdline") == ["restart", "retrain"]
    for toggle in ("toggle", "toggle language"):
        neovim.command(f"Caveat {toggle}")
        assert neovim.status() == "Caveat: off"
        neovim.command(f"Caveat {toggle}")
    neovim.command("Caveat model /no/such/model")
    until(lambda: neovim.status() == "Caveat: failed")
    neovim.command(f"Caveat model {SMALL_MODEL}")
    (server,) = neovim.servers()
    neovim.command("Caveat restart")
    until(lambda: gone([server]) and neovim.servers() and neovim.status() == "Caveat: ready")

    neovim.command(f"Caveat retrain {project}")
    (server,) = neovim.servers()
    (child,) = until(lambda: [one for one in server.children() if "train" in words_of(one)])
    neovim.command("Caveat cancel")
    until(lambda: gone([child]) and neovim.status() == "Caveat: ready")

    neovim.command("Caveat log")
    assert "with the detector smollm2-135m" in "".join(neovim.lines())
    neovim.command("checkhealth caveat")
    report = until(lambda: "the server is" in (text := "\n".join(neovim.lines())) and text)
    assert "tokens a second" in report
    assert "ERROR" not in report
    neovim.command("help :Caveat")
    assert neovim.api.current.buffer.name.endswith("caveat.txt")


NEXT_EDIT = """
local namespace, chunks = vim.api.nvim_create_namespace('caveat.next_edit'), {}
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })) do
  vim.list_extend(chunks, mark[4].virt_text or {})
end
return table.concat(vim.tbl_map(function(chunk) return chunk[1] end, chunks))
"""


def test_tab_goes_to_the_next_edit_and_applies_it_undo_takes_it_back_and_escape_drops_it(start, project):
    write(project, RENAMING)
    neovim = start(settings={"model": SMALL_MODEL, "autoTrigger": False})
    neovim.open(project / "prices.py")

    def offered(note):
        return until(lambda: note in (shown := neovim.lua(NEXT_EDIT)) and shown)

    neovim.keys("1Gwcwgross<Esc>")
    assert "gross" in offered("Tab: go here")
    neovim.keys("<Tab>")
    offered("Tab: apply")
    neovim.keys("<Tab>")
    offered("next edit, in line 68")
    assert neovim.lines()[5] == "    return sum(gross(item) for item in items)"
    neovim.keys("<Tab><Tab>")
    offered("next edit, in warehouse/report.py:1")
    neovim.keys("<Tab>")
    offered("Tab: apply")
    neovim.keys("<Tab>")
    until(lambda: neovim.lines()[0] == "from prices import gross")
    offered("Tab: go here")
    neovim.keys("<Esc>")
    until(lambda: not neovim.lua(NEXT_EDIT))
    neovim.keys("u")
    until(lambda: neovim.lines()[0] == "from prices import with_tax")
    neovim.keys("I<Tab>")
    until(lambda: neovim.lines()[0].startswith("    from"))


def test_an_old_neovim_and_a_missing_server_are_explained(start, project):
    neovim = start(cmd=["/no/caveat"])
    neovim.command(f"edit {project / 'inventory.py'}")
    assert "cannot run /no/caveat" in until(neovim.notes)[0]
    neovim.lua("vim.fn.has = function() return 0 end; require('caveat').setup()")
    assert "needs Neovim 0.12" in neovim.notes()[-1]


@pytest.mark.long
def test_screenshot(start, project):
    neovim = start(settings={"context": "file"})
    neovim.command("set number signcolumn=yes termguicolors")
    neovim.api.options["statusline"] = "%t %= %{v:lua.require'caveat'.status()} "
    neovim.open(project / "inventory.py")
    neovim.screenshot("neovim.png", "Go<M-\\>", neovim.risks)
    assert (OUTPUT / "neovim.png").stat().st_size > 10_000
