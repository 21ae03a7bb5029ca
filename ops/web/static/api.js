// Requests to the server, and its streams of events.

const RETRY_MS = 1000;
const token = takeToken();

export const get = (path) => request(path, {});
export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

/** For an element that loads a file itself, and so can send no header. */
export const urlOf = (path) => `api/${path}?${new URLSearchParams({ token })}`;

/** Follows a stream of events until `signal` aborts. Resumes after a lost connection. */
export function follow(path, { signal, onMessage, onRefusal }) {
  let source;
  let after = "";

  function connect() {
    source?.close();
    // A browser allows a server only six connections, so a hidden tab closes its stream.
    if (signal.aborted || (document.hidden && source)) return;
    source = new EventSource(`api/${path}/events?${new URLSearchParams({ token, after })}`);
    source.onopen = () => showConnection("live");
    source.onmessage = (message) => {
      after = message.lastEventId;
      onMessage(JSON.parse(message.data));
    };
    source.onerror = () => {
      showConnection("reconnecting");
      if (source.readyState === EventSource.CLOSED) diagnose();
    };
  }

  // An EventSource gives up on any error status, and does not tell which it was.
  async function diagnose() {
    const error = await get(path).then(
      () => null,
      (error) => error,
    );
    if (signal.aborted) return;
    if (error?.status <= 500) {
      showConnection("");
      onRefusal(error);
    } else setTimeout(connect, RETRY_MS);
  }

  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", connect);
  connect();
}

async function request(path, options) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer. Is `perennial serve` running?");
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error(await response.text()), { status: response.status });
}

function showConnection(state) {
  Object.assign(document.getElementById("connection"), { className: state, textContent: state });
}

/** Moves the token out of the address, so that a copied link does not carry it. */
function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given) {
    localStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname + location.hash);
  }
  return localStorage.getItem("token") ?? "";
}
