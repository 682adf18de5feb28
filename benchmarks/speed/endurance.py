"""What the server costs when it is left on: memory, idle time, cancelling, and long files."""

import argparse
import asyncio
import random
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speed import served
from benchmarks.speed.trace import Visit, trace
from caveat.core.prompt.layouts import LAYOUTS, PROJECT
from support.editor import until

_REQUESTS = 1000
_STRIDE = LAYOUTS[PROJECT].cursor.stride


def ten_times(visit: Visit) -> Visit:
    """Behind nine copies of the file, filled up to whole strides so that the window starts where it did."""
    above = visit.text * 9
    above += "\n" * (-len(above) % _STRIDE)
    return replace(visit, text=above + visit.text, offset=len(above) + visit.offset)


async def long_files(visits: list[Visit]) -> None:
    visits = [visit for visit in visits if visit.offset > 2 * _STRIDE]
    visits = list({visit.path: visit for visit in visits}.values())
    for name, chosen in (("as they are", visits), ("ten times as long", list(map(ten_times, visits)))):
        async with served.server(gate=False, maxLines=1) as editor:  # a new one, with nothing cached
            seconds = [answer.seconds for answer in await editor.play(chosen) if answer.ran_the_model]
        size = np.mean([len(visit.text) for visit in chosen]) / 1e3
        print(f"First line in files {name} ({size:.0f} KB): median {np.median(seconds) * 1e3:.0f} ms")


async def cancelling(editor: served.Typist, visits: list[Visit]) -> None:
    waits, rng = [], random.Random(0)
    for number, visit in enumerate(visits):
        editor.open(f"\n{number}\n" + visit.text[:2000] + "‸", f"cancel/{number}.py")
        editor.request(id=f"cancel-{number}").add_done_callback(lambda answer: answer.exception())
        await asyncio.sleep(rng.uniform(0.2, 0.5))
        began = time.perf_counter()
        editor.send_raw("$/cancelRequest", {"id": f"cancel-{number}"}, answered=False)
        await until(lambda: editor.states[-1] == "ready")
        waits.append(time.perf_counter() - began)
    print(f"A cancel inside a prefill frees the model in at most {max(waits) * 1e3:.0f} ms")


async def memory(editor: served.Typist, visits: list[Visit]) -> None:
    sizes, rng, opened = [], random.Random(0), set()
    for number in range(_REQUESTS):
        if number % 100 == 0:
            visit = visits[number // 100 % len(visits)]
            await editor.go_to(replace(visit, path=visit.path.with_stem(f"new{number}")), opened)
            start = editor.cursor
            written = "".join(burst.accepted + burst.typed for burst in visit.bursts)
        editor.replace(start, editor.cursor, written[: rng.randrange(len(written))])
        editor.configure(delay=number % 2)  # withdraws the last suggestion, so that the model runs
        await editor.request()
        if number % 100 == 99:
            sizes.append(f"{editor.process.memory_info().rss / 1e6:,.0f}")
    print(f"MB after each 100 requests: {', '.join(sizes)}")
    print(f"MB at its peak: {served.peak_memory(editor.process.pid):,.0f}")


async def main(corpus: Path) -> None:
    visits = trace(corpus, 6)
    await long_files(visits)
    async with served.server(gate=False, maxLines=1) as editor:
        print(f"Once loaded: {editor.process.memory_info().rss / 1e6:,.0f} MB", flush=True)
        for part in (cancelling, memory):
            await part(editor, visits)
        await asyncio.sleep(5)
        before = sum(editor.process.cpu_times()[:2])
        await asyncio.sleep(15)
        print(f"Processor time in 15 idle seconds: {sum(editor.process.cpu_times()[:2]) - before:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that recipes/fetch_corpus.py filled")
    asyncio.run(main(parser.parse_args().corpus))
