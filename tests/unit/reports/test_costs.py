"""Parameter counts and FLOPs."""

import pytest

import gcart_jax
from gcart_jax.config.frontends import FRONTENDS, FrontendConfig
from gcart_jax.config.loading import load_config
from gcart_jax.reports import costs


class Square(gcart_jax.GlobalCurve):
    def tone(self, fitted, values):
        return values * values


class CountedSquare(Square):
    def operations(self, pixels):
        return pixels


@pytest.mark.parametrize(
    ("method", "expected_parameters", "expected_flops"),
    [
        ("gcart", 643, 269_088),
        ("mini_zero_dce", 11_011, 11_252_736),
        ("mini_zero_dce_pp", 1_953, 1_908_736),
        ("he", 0, 19_200),
        ("gamma_2.2", 0, 6_144),
        ("gcart_lut", 808, 3 * (16 * 32 + 32 * 8) + 86 * 3072),
    ],
)
def test_counts_match_table_3(method, expected_parameters, expected_flops):
    frontend = load_config([method]).frontend.build()
    assert costs.count_parameters(frontend) == expected_parameters
    assert costs.count_flops(frontend) == expected_flops


def test_flops_include_the_operations_of_a_plugin():
    assert costs.count_flops(CountedSquare()) == 3072


def test_inherited_operation_count_is_not_used():
    class FourthPower(CountedSquare):
        def tone(self, fitted, values):
            return values**4

    assert costs.count_flops(FourthPower()) is None


def test_missing_operation_count_is_reported_as_unknown(monkeypatch):
    class SquareConfig(FrontendConfig):
        def build(self):
            return Square()

    monkeypatch.setattr(costs, "TABLE_3_FLOPS", {})
    *_, cost_table, records = costs.build_cost_blocks({SquareConfig(): "square"}, timed=False)
    assert cost_table.rows == [["square", "0", "unknown", ""]]
    assert records.rows[0]["flops"] == "unknown"


def test_every_built_in_frontend_has_a_flop_count(monkeypatch):
    monkeypatch.setattr(costs, "count_multiply_accumulates", lambda *_: 0)
    assert None not in [costs.count_flops(config().build()) for config in FRONTENDS.values()]


def test_sizes_that_would_exceed_the_limit_are_not_timed(monkeypatch):
    monkeypatch.setattr(costs, "measure_latency", lambda frontend, height, width: height * width)
    latencies = costs.measure_latencies(None, {"a": (1, 1), "b": (2, 2), "c": (3, 3)}, 4)
    assert latencies == {"ms_a": 1000, "ms_b": 4000, "ms_c": None}
