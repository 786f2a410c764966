"""Each kind of knowledge in the example lowers the error on held-out rows."""

import numpy as np
import pytest

from examples.coherence import groups, monotonic, regions


@pytest.mark.parametrize(("example", "seeds"), [(groups, 1), (regions, 2), (monotonic, 2)])
def test_the_term_lowers_the_held_out_error(example, seeds):
    alone, helped = np.mean([example(seed) for seed in range(seeds)], axis=0)
    assert helped < 0.9 * alone
