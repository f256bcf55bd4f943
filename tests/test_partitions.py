"""Every recording gives the same through three partitions as through one, and after time away as without."""

import pytest

from support import golden
from support.partitions import health_of, prepared, run, spans_of, totals_of


@pytest.mark.parametrize("case", golden.cases())
def test_three_partitions_and_a_gap_change_nothing(case):
    arrivals = prepared(golden.inputs_of(case))
    expected, found = run(arrivals), run(arrivals, partitions=3, gap=45)
    for view in (spans_of, totals_of, health_of):
        if view(found) != view(expected):
            assert view(run(arrivals, partitions=3)) == view(expected), f"{view.__name__}: the partitions"
            assert view(found) == view(expected), f"{view.__name__}: the gap"
