"""Try a model beside the one in use."""

from typing import Any

from caveat.core.errors import CaveatError
from caveat.lsp_server.commands.child import absolute_path, run_child
from caveat.lsp_server.server import Server


async def try_model(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat models try --json` prints, or None when the user cancels."""
    complaint = "a trial needs {model, project}: a name, and an absolute path or a file URI"
    model, project = argument.get("model"), absolute_path(argument.get("project"), complaint)
    if not isinstance(model, str) or not model or model.startswith("-") or "\0" in model:
        raise CaveatError(complaint)
    budget = [] if argument.get("minutes") is None else [f"--budget={argument['minutes']}"]
    # With the server's own number of threads, since it measures how fast the server would be.
    arguments = ["models", "try", model, f"--project={project}", *budget]
    result = await run_child(server, "trial", arguments, server.settings.threads)
    if result and not server.reporter.own_client:  # Our own clients show the figures themselves.
        server.reporter.show(result["summary"])
    return result
