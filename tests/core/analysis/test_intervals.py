import pytest

from rubylab_tui.core.analysis.intervals import wilson


@pytest.mark.parametrize(
    ("successes", "count", "reference"),
    [
        (0, 10, (0, 0.277533)),
        (10, 10, (0.722467, 1)),
        (1, 1, (0.206549, 1)),
        (45, 50, (0.786398, 0.956524)),
        (2772, 3080, (0.888902, 0.910102)),
    ],
)
def test_wilson_agrees_with_statsmodels(successes, count, reference):
    assert wilson(successes, count) == pytest.approx(reference, abs=1e-6)


def test_no_cases_give_no_interval():
    assert wilson(0, 0) is None
