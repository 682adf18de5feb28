"""The real server, with a scripted model. Takes its behaviour as JSON, and logs what the model does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from caveat.core.detectors import store
from caveat.core.llm.identity import ModelIdentity
from caveat.lsp_server import tally
from caveat.lsp_server.process import serve
from caveat.lsp_server.settings import Settings
from support import without_policy

behaviour = json.loads(sys.argv[1])
tally.SECONDS_TO_KEEP = behaviour.get("seconds_to_keep", tally.SECONDS_TO_KEEP)
if not behaviour.get("policy", True):
    without_policy()


def log(*event):
    with Path(behaviour["log"]).open("a") as file:
        file.write(json.dumps(event) + "\n")


def load(options, progress, warn):
    log("load", options.name)
    progress("Loading", 0, 0)
    if behaviour.get("noisy"):
        print("hi")
        os.write(1, b"hi\n")
        subprocess.run([sys.executable, "-c", "print('hi')"], check=True)
    time.sleep(behaviour.get("load_seconds", 0))
    from support.scripted import ScriptedModel

    return ScriptedModel(behaviour["script"], behaviour.get("seconds", 0), log)


if (defect := Path(behaviour["detector"]).with_name("plain-defect")).exists():
    store.activate(defect, ModelIdentity("scripted", None, "0" * 16))
serve(Settings(detector=behaviour["detector"], evidence=behaviour.get("evidence", False)), load)
