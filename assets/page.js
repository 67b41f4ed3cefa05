// Runs on every page: keeps the browser history usable, and reports theme changes.

const CLIENT_PARAMS = ["extent", "valid"]; // query parameters that the browser owns

// Streamlit pushes a history entry for every query parameter that it sets. Keep one for each page.
function patchHistory() {
  const [push, replace] = [history.pushState, history.replaceState];
  let currentPath = location.pathname;
  // Streamlit sets a new page's query before its path, so the previous entry's URL has to be restored.
  let urlAtLastInput;
  for (const event of ["pointerdown", "keydown"])
    addEventListener(event, () => (urlAtLastInput = new URL(location.href)), true);
  const addViewParams = (href) => {
    const url = new URL(href, location.href);
    const view = window.eyewallView;
    for (const name of view ? CLIENT_PARAMS : []) {
      if (view[name] && view.key === url.searchParams.get("storm")) url.searchParams.set(name, view[name]);
      else url.searchParams.delete(name);
    }
    return url;
  };
  history.replaceState = (state, title, href) => replace.call(history, state, title, addViewParams(href));
  history.pushState = (state, title, href) => {
    const url = addViewParams(href);
    if (url.pathname === location.pathname) return replace.call(history, state, title, url);
    if (urlAtLastInput?.pathname === location.pathname) replace.call(history, history.state, "", urlAtLastInput);
    push.call(history, state, title, url);
    currentPath = location.pathname;
  };
  // The server reads the URL only on navigation, so going back within one page needs a reload.
  addEventListener("popstate", () => {
    if (location.pathname === currentPath && !location.hash) location.reload();
    currentPath = location.pathname;
  });
}

// Streamlit does not rerun a page when the theme changes, and maps are coloured on the server.
export default function ({ data, setTriggerValue }) {
  if (!window.eyewallHistory) patchHistory();
  window.eyewallHistory = true;
  const app = document.querySelector(".stApp");
  const reportThemeChange = () =>
    (getComputedStyle(app).colorScheme === "dark") !== data.dark && setTriggerValue("theme", Date.now());
  window.eyewallTheme?.disconnect();
  window.eyewallTheme = new MutationObserver(reportThemeChange);
  window.eyewallTheme.observe(app, { attributeFilter: ["class"] });
  reportThemeChange();
}
