import pytest

from tests.service.browser import launched


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.soak)])
def browser(request):
    with launched(request.param) as started:
        yield started
