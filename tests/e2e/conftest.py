import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import CHROMIUM, CHROMIUM_FLAGS, TIMEOUT_MS, serve_dashboard
from tests.support.dashboard_data import (
    write_editable_storm,
    write_guidance_data,
    write_track_only_storms,
)

# Other hosts are blocked in the resolver, since `context.route` would disable the HTTP cache.
LOCALHOST_ONLY_FLAG = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"
LOCAL_URL_PREFIXES = ("http://localhost:", "blob:http://localhost:", "file:", "data:")


@pytest.fixture(scope="session")
def profile_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("chromium-profile")


@pytest.fixture(scope="module")
def browser_context(profile_directory):
    """A persistent context, whose code cache cuts the CPU time of a page load by about 40%.

    It is module-scoped, because Playwright occupies this thread's event loop while it runs.
    """
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH, or EYEWALL_CHROMIUM")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile_directory,
            executable_path=CHROMIUM,
            args=[*CHROMIUM_FLAGS, LOCALHOST_ONLY_FLAG],
            viewport={"width": 1366, "height": 768},
        )
        context.set_default_timeout(TIMEOUT_MS)
        yield context
        context.close()


@pytest.fixture(scope="session")
def server_data(tmp_path_factory):
    directory = write_guidance_data(tmp_path_factory.mktemp("data"), run_hours=60)
    write_track_only_storms(directory)
    write_editable_storm(directory)
    return directory


@pytest.fixture(scope="session")
def server_url(server_data, tmp_path_factory):
    """The address of the dashboard that the journeys share. A test changes only its own storm."""
    with serve_dashboard(tmp_path_factory.mktemp("home"), server_data) as url:
        yield url


@pytest.fixture
def open_page(browser_context):
    """Return a function that opens a URL in a new tab.

    A JavaScript error fails the test. So does a request to any other server, which is blocked.
    """
    pages, external_requests, script_errors = [], [], []

    def record_request(request):
        if not request.url.startswith(LOCAL_URL_PREFIXES):
            external_requests.append(request.url)

    def open_tab(url):
        pages.append(page := browser_context.new_page())
        page.on("request", record_request)
        page.on("pageerror", lambda error: script_errors.append(str(error)))
        page.goto(url)
        return page

    yield open_tab
    for page in pages:
        if page.url.startswith("http:"):
            page.evaluate("localStorage.clear()")  # Streamlit stores the theme there
        page.close()
    browser_context.set_offline(False)
    browser_context.clear_permissions()
    assert (external_requests, script_errors) == ([], [])
