// Only one page of cards exists at a time, so the thumbnails take the same memory for any number.
const CARDS = 60;
// From a server without ranges, a larger clip starts at once and cannot seek.
const MOST_COPIED_BYTES = 100e6;
// A longer event plays from the place that was clicked on the timeline, not from its start.
const LONG_SECONDS = 30;
const [choices, cards, player, clip] = ["choices", "cards", "player", "clip"].map(byId);
const fields = choices.elements;
let listed = []; // The events that the choices leave, in the chosen order.
let current = 0; // The place among those of the event in the player.
let loading = new AbortController();
for (const event of data.events) event.date = Date.parse(event.time_of_day) || 0;

const file = (event, suffix) => `${data.inputs[event.input].clips}${event.stem}.${suffix}`;

function details(event) {
  const day = event.time_of_day && new Date(event.date).toLocaleString();
  return [day, data.inputs.length > 1 && data.inputs[event.input].name].filter(Boolean);
}

function list() {
  const [input, order] = [fields.input.value, fields.order.value];
  listed = data.events.filter((event) => !input || event.input === Number(input));
  if (order) listed.sort((a, b) => b[order] - a[order]);
  fields.page.length = 0;
  for (let first = 0; first < listed.length; first += CARDS) {
    const span = `${first + 1}–${Math.min(first + CARDS, listed.length)} of ${listed.length}`;
    fields.page.add(new Option(span, first / CARDS));
  }
  byId("pager").hidden = listed.length <= CARDS;
}

function card(event) {
  const link = byId("card").content.firstChild.cloneNode(true);
  const [picture, time, length, more] = link.children;
  [link.href, picture.src] = [file(event, "mp4"), file(event, "jpg")];
  [time.textContent, length.textContent] = [event.at, `for ${event.lasts}`];
  more.textContent = details(event).join("\n");
  link.addEventListener("click", (click) => {
    if (click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    play(listed.indexOf(event));
  });
  return link;
}

// Show a page of cards. The address keeps the choices, for a reload and for Back.
function turn(page) {
  const last = fields.page.length - 1;
  fields.page.selectedIndex = page = Math.max(0, Math.min(page, last));
  cards.replaceChildren(...listed.slice(page * CARDS, (page + 1) * CARDS).map(card));
  const [back, on] = choices.querySelectorAll("button");
  [back.ariaDisabled, on.ariaDisabled] = [page === 0, page === last];
  history.replaceState(null, "", `#${new URLSearchParams(new FormData(choices))}`);
  if (cards.getBoundingClientRect().top < 0) cards.scrollIntoView();
}

function restore() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const field of [fields.input, fields.order]) field.value = saved.get(field.name) ?? "";
  list();
  turn(Math.floor(saved.get("page")) || 0);
}

function unload() {
  loading.abort();
  URL.revokeObjectURL(clip.src);
  clip.removeAttribute("src");
  clip.load();
}

async function play(place, seconds = 0) {
  const event = listed[place];
  if (!event) return;
  unload();
  const { signal } = (loading = new AbortController());
  current = place;
  byId("place").textContent = `${place + 1} of ${listed.length}`;
  byId("playing").textContent = [`${event.at} for ${event.lasts}`, ...details(event)].join(" · ");
  byId("previous").ariaDisabled = place === 0;
  byId("next").ariaDisabled = place === listed.length - 1;
  byId("missing").hidden = true;
  [byId("file").href, clip.poster] = [file(event, "mp4"), file(event, "jpg")];
  if (!player.open) player.showModal();
  const address = await seekable(file(event, "mp4"), MOST_COPIED_BYTES, signal);
  if (signal.aborted) return URL.revokeObjectURL(address);
  clip.src = address;
  clip.currentTime = seconds;
  clip.play().catch(() => {}); // Where a browser wants a tap first, its own button shows.
}

choices.addEventListener("change", ({ target }) => {
  if (target !== fields.page) list();
  turn(fields.page.selectedIndex);
});
for (const button of choices.querySelectorAll("button")) {
  button.addEventListener("click", () => turn(fields.page.selectedIndex + Number(button.dataset.turn)));
}
byId("timelines").addEventListener("click", ({ target, clientX }) => {
  const timeline = target.closest("[data-input]");
  if (!timeline) return;
  const [input, low, high] = ["input", "low", "high"].map((key) => Number(timeline.dataset[key]));
  const { left, width } = timeline.getBoundingClientRect();
  const time = low + ((high - low) * (clientX - left)) / width;
  const distance = (event) => Math.max(event.start - time, time - event.start - event.length);
  const [nearest] = data.events.filter((e) => e.input === input).sort((a, b) => distance(a) - distance(b));
  if (!nearest) return;
  if (!listed.includes(nearest)) {
    fields.input.value = input;
    list();
    turn(0);
  }
  const inside = nearest.length > LONG_SECONDS && distance(nearest) < 0;
  play(listed.indexOf(nearest), inside ? time - nearest.start : 0);
});
byId("previous").addEventListener("click", () => play(current - 1));
byId("next").addEventListener("click", () => play(current + 1));
byId("close").addEventListener("click", () => player.close());
clip.addEventListener("error", () => (byId("missing").hidden = false));
player.addEventListener("keydown", (press) => {
  // The video's own controls have the keys while it has the focus.
  if (press.target === clip || press.altKey || press.ctrlKey || press.metaKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
  if (step) play(current + step);
  else if (press.key !== " " || press.target.id === "close") return;
  else if (clip.paused) clip.play().catch(() => {});
  else clip.pause();
  press.preventDefault();
});
player.addEventListener("close", () => {
  if (player.open) return; // It was opened again before this event came.
  unload();
  const page = Math.floor(current / CARDS);
  const preventScroll = document.activeElement.id === "timelines"; // Its user stays there.
  if (page !== fields.page.selectedIndex) turn(page);
  cards.children[current % CARDS].focus({ preventScroll });
});
addEventListener("hashchange", restore);
restore();
