// The token is kept for this tab and origin only. A cookie would go to every port of the host.
const kept = "hansa-token";

export async function fetchOK(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.getItem(kept)}` },
    body: body && JSON.stringify(body),
  });
  if (response.status === 200 || response.status === 201) return response;
  throw Object.assign(new Error((await response.json()).error), { status: response.status });
}

export const call = async (path, body) => (await fetchOK(path, body)).json();

// path escapes what it is given, as a template tag.
export const path = (parts, ...values) => String.raw(parts, ...values.map((v) => encodeURIComponent(v ?? "")));

export async function enter(code) {
  sessionStorage.setItem(kept, (await call("v1/console/sessions", { code })).token);
}
