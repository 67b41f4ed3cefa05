// Posts a password session's token once, so that the server can set it as an HttpOnly cookie.

export default function ({ data }) {
  if (window.eyewallStoredToken === data.token) return;
  window.eyewallStoredToken = data.token;
  const retryOnNextRun = () => (window.eyewallStoredToken = undefined);
  fetch("session", { method: "POST", headers: { [data.header]: data.token }, keepalive: true }).catch(retryOnNextRun);
}
