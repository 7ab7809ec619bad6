import jax
import pytest

import gcart_jax
from gcart_jax.reports.costs import count_parameters

PARAMETER_COUNTS = {"sci": 258, "cone": 260, "zero_dce": 79_416, "lantern": 2_681}


@pytest.mark.parametrize(("name", "expected"), PARAMETER_COUNTS.items())
def test_parameter_count_matches_documentation(name, expected):
    assert count_parameters(gcart_jax.frontend(name)) == expected


@pytest.mark.parametrize(("name", "expected"), PARAMETER_COUNTS.items())
def test_built_in_weights_match_built_in_config(name, expected):
    enhancer = gcart_jax.load_enhancer(name)
    assert enhancer.frontend == gcart_jax.frontend(name)
    assert sum(leaf.size for leaf in jax.tree.leaves(enhancer.variables)) == expected
