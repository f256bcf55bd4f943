import pytest

from support.browser import page, tab  # noqa: F401
from support.dashboard import Visitor, configuration
from support.history import history  # noqa: F401


@pytest.fixture
def dashboard(collect):
    return lambda processors=None, **settings: Visitor(collect(configuration(processors, **settings)))
