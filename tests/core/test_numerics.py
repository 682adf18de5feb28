import numpy as np
import pytest

from caveat.core.numerics import top


@pytest.mark.parametrize("size", [3, 1024, 1025, 5000, 49152])
@pytest.mark.parametrize("count", [1, 8, 2000])
def test_top_is_the_beginning_of_a_stable_sort(size, count):
    values = np.random.default_rng(size).normal(size=size).round(1)  # with many ties
    for peak in (0, size - 1):
        values[peak] = 9
        assert top(values, count).tolist() == np.argsort(-values, kind="stable")[:count].tolist()
