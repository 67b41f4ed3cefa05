// Polls the server's data version, and reruns the page only when it differs from the rendered one.
// If the server stops responding, this script displays the notice, since the server cannot.

const POLL_INTERVAL_MS = 1500;
const INPUT_GRACE_MS = 1000; // after user input, a page navigation may be in progress
const REQUEST_TIMEOUT_MS = 10000;
// Both limits must be exceeded, so that neither a restart nor a suspended tab displays the notice.
const MAX_DISCONNECTED_MS = 10000;
const MAX_FAILURE_COUNT = 2;

export default function ({ data, setTriggerValue }) {
  const state = (window.eyewallAutoRefresh ??= startPolling());
  Object.assign(state, data, { notifyServer: () => setTriggerValue("check", Date.now()) });
}

function startPolling() {
  const state = { lastInputAt: 0, connectedAt: Date.now(), failureCount: 0 };
  for (const event of ["pointerup", "keyup"]) addEventListener(event, () => (state.lastInputAt = Date.now()), true);
  const getAppState = () => document.querySelector(".stApp").dataset;
  const isBusy = () => Date.now() - state.lastInputAt < INPUT_GRACE_MS || getAppState().testScriptState === "running";
  const pollVersion = async () => {
    const response = await fetch("data-version", { cache: "no-store", signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    const version = await response.text();
    // A rerun needs the WebSocket, which a proxy can drop while it still forwards HTTP.
    const isConnected = response.ok && getAppState().testConnectionState === "CONNECTED";
    if (isConnected && version !== state.version && !isBusy()) state.notifyServer();
    return isConnected;
  };
  const pollForever = async () => {
    recordConnection(state, await pollVersion().catch(() => false));
    setTimeout(pollForever, POLL_INTERVAL_MS);
  };
  setTimeout(pollForever, POLL_INTERVAL_MS);
  return state;
}

function recordConnection(state, isConnected) {
  if (isConnected) {
    state.notice?.remove();
    Object.assign(state, { connectedAt: Date.now(), failureCount: 0, notice: null });
  } else if (++state.failureCount > MAX_FAILURE_COUNT && Date.now() - state.connectedAt > MAX_DISCONNECTED_MS) {
    state.notice ??= showDisconnectedNotice(state.connectedAt);
  }
}

function showDisconnectedNotice(connectedAt) {
  const time = new Date(connectedAt).toISOString().slice(0, 16).replace("T", " ");
  const notice = document.createElement("div");
  notice.className = "stale-notice disconnected";
  notice.role = "alert";
  notice.textContent = `Not updating: no response from the server since ${time}Z.`;
  return document.body.appendChild(notice);
}
