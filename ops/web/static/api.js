// Requests to the server, and its streams of events.

const RETRY_MS = 1000;
const POLL_MS = 3000;

/** An error that is meant for the person. */
export class Refusal extends Error {}

const given = new URLSearchParams(location.search);

// A read-only link keeps its token in the address, and leaves the stored one alone.
export const isReadOnly = given.has("read");
const token = given.get("read") ?? (await ownersToken());

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`, {});
export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

/** For an element that loads a file itself, and so can send no header. */
export const urlOf = (path) => `api/${path}?${new URLSearchParams({ token })}`;

/** Whether what the page shows is current. If not, nothing on it may move. */
export const isConnected = () => document.body.dataset.connection === "live";

/** Follows a stream of events until `signal` aborts. `after()` says where to go on from. */
export function follow(path, { signal, after, onMessage, onRefusal }) {
  let source, timer;

  function connect() {
    source?.close();
    clearTimeout(timer);
    if (signal.aborted) return;
    // A browser allows a server only six connections, so a hidden tab polls instead.
    if (document.hidden) return poll(POLL_MS);
    source = new EventSource(
      `api/${path}/events?${new URLSearchParams({ token, after: after() })}`,
    );
    source.onmessage = (message) => receive(JSON.parse(message.data));
    source.onerror = () => {
      showConnection("reconnecting");
      // An EventSource gives up on any error status, and does not tell which it was.
      if (source.readyState === EventSource.CLOSED) poll(RETRY_MS);
    };
  }

  async function poll(wait) {
    const [data, error] = await get(path, { after: after() }).then(
      (data) => [data],
      (error) => [null, error],
    );
    if (signal.aborted) return;
    if (error?.status <= 500) {
      showConnection("");
      return onRefusal(error);
    }
    if (data) receive(data);
    else showConnection("reconnecting");
    clearTimeout(timer);
    timer = setTimeout(connect, wait);
  }

  function receive(data) {
    showConnection("live");
    onMessage(data);
  }

  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", connect);
  connect();
}

async function request(path, options, bearer) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(bearer ?? token)}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal("The server does not answer. Is `perennial serve` running?");
  });
  if (response.ok) return response.json();
  throw Object.assign(new Refusal(await response.text()), { status: response.status });
}

function showConnection(state) {
  if (document.body.dataset.connection === state) return;
  document.body.dataset.connection = state;
  const words = { live: "connected", reconnecting: "not connected: this may be out of date" };
  document.getElementById("connection").textContent = words[state] ?? "";
}

/** Moves a token out of the address. It replaces the stored one only if the server takes it. */
async function ownersToken() {
  const [offered, stored] = [given.get("token"), localStorage.getItem("token")];
  if (offered) history.replaceState(null, "", location.pathname + location.hash);
  if (!offered || offered === stored) return stored ?? "";
  const isGood = !stored || (await request("server", {}, offered).catch(() => false));
  if (isGood) localStorage.setItem("token", offered);
  return isGood ? offered : stored;
}
