import pytest

from support.editor import SERVE
from support.soak import Soak
from support.tiny import save_tiny_model

CANCELLED, MALFORMED = -32800, -32602


@pytest.mark.parametrize("total", [600, pytest.param(10_000, marks=pytest.mark.long)])
def test_each_of_many_mixed_requests_gets_one_answer_and_memory_stays_flat(tmp_path, total):
    shape = {"hidden_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1, "num_hidden_layers": 2}
    models = [str(save_tiny_model(tmp_path / family, family, **shape)) for family in ("smollm", "qwen")]
    soak = Soak(SERVE, [*models, "/no/such/model"])
    try:
        memory = [soak.run(total * quarter // 4) for quarter in range(1, 5)]
    finally:
        soak.process.terminate()
    print(f"{len(soak.asked)} requests; MB: {[round(size / 1e6) for size in memory]}; {soak.seen}")
    assert soak.answers == dict.fromkeys(soak.asked, 1)
    assert (
        min(soak.seen[kind] for kind in (True, CANCELLED, MALFORMED, "textDocument/publishDiagnostics"))
        > total // 1000
    )
    assert memory[-1] - max(memory[:2]) < 10e6
