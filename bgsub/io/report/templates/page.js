"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// An address at which a video can seek. A server without ranges, such as `python -m http.server`,
// answers with the whole file, which then plays from a copy unless it has over `mostBytes`.
async function seekable(address, mostBytes = Infinity, signal = null) {
  if (!location.protocol.startsWith("http")) return address;
  try {
    const response = await fetch(address, { headers: { Range: "bytes=0-0" }, cache: "no-store", signal });
    if (response.status === 200 && response.headers.get("Content-Length") <= mostBytes) {
      return URL.createObjectURL(await response.blob());
    }
    await response.body.cancel();
  } catch {
    // The video meets the same fault, and reports it.
  }
  return address;
}
