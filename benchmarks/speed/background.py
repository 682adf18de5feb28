"""Time suggestions while the large model checks a long file, beside the same ones on an idle server."""

import argparse
import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from lsprotocol import types
from pygls.exceptions import JsonRpcRequestCancelled

from benchmarks.speed import served
from benchmarks.speed.compare import spread
from benchmarks.speed.trace import Visit, trace
from benchmarks.tables import table
from support.editor import until

LARGE_MODEL = "HuggingFaceTB/SmolLM3-3B"


def _percentages(editor: served.Typist) -> list[int]:
    return [one.value["percentage"] for one in editor.progress if one.value.get("percentage")]


async def _seconds(visits: Sequence[Visit], checking: bool) -> list[float]:
    """Both servers have the large model loaded."""
    async with served.server(largeModel=LARGE_MODEL) as editor:
        editor.open("a = 1\n‸", "short.py")
        await editor.execute("caveat.check", {"uri": editor.uri})
        if not checking:
            return [answer.seconds for answer in await editor.play(visits)]
        # A name that no earlier run had keeps the check out of the cache.
        text = Path(argparse.__file__).read_text().replace("self", f"self_{np.random.randint(10**6)}")
        editor.open(f"{text}‸", "long.py")
        editor.progress.clear()
        params = types.ExecuteCommandParams("caveat.check", [{"uri": editor.uri}])
        check = editor.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, "check")
        await until(lambda: editor.progress)
        answers = await editor.play(visits)
        assert not check.done(), "the check ended before the typist"
        print(f"Meanwhile the check got to {max(_percentages(editor), default=0)}%.")
        editor.cancel_request(types.CancelParams("check"))
        with suppress(JsonRpcRequestCancelled):
            await check
        return [answer.seconds for answer in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that recipes/fetch_corpus.py filled")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    visits, idle, busy = trace(arguments.corpus, 4), list[float](), list[float]()
    for _ in range(arguments.rounds):
        idle += asyncio.run(_seconds(visits, False))
        busy += asyncio.run(_seconds(visits, True))
    ratios = "{:.2f} / {:.2f}".format(*np.percentile(busy, [50, 95]) / np.percentile(idle, [50, 95]))
    table(
        ["Milliseconds, median / 95th", "Requests", "Idle", "During the check", "Ratio"],
        [["Every request", len(idle), spread(idle), spread(busy), ratios]],
    )


if __name__ == "__main__":
    main()
