const { fps, indices, times } = data;
const videos = [...document.querySelectorAll("video")];
const [leader, ...followers] = videos;
const [button, scrubber, position, cursor] = ["play", "scrubber", "position", "cursor"].map(byId);
const last = indices.length - 1;
const span = indices[last] - indices[0];
// A video further than this many seconds from the first one jumps; a nearer one changes its speed.
const JUMP = 0.5;
let playing = false;
let request;
let ready = false; // Whether every video can show a frame.

function label(place) {
  scrubber.value = place;
  position.value = `frame ${indices[place]} · ${times[place].toFixed(2)} s`;
  scrubber.setAttribute("aria-valuetext", position.value);
  const x = `${(100 * (indices[place] - indices[0])) / span}%`;
  cursor.setAttribute("x1", x);
  cursor.setAttribute("x2", x);
}

// Stop, with every video on the middle of one frame.
function show(place) {
  playing = false;
  cancelAnimationFrame(request);
  button.textContent = "Play";
  scrubber.value = place;
  for (const video of videos) video.pause();
  if (!ready) return;
  for (const video of videos) video.currentTime = (scrubber.valueAsNumber + 0.5) / fps;
  label(scrubber.valueAsNumber);
}

function play() {
  if (scrubber.valueAsNumber === last) show(0);
  playing = true;
  button.textContent = "Pause";
  // A pause that comes before the start rejects the promise, and needs no answer.
  for (const video of videos) video.play().catch(() => {});
  follow();
}

function follow() {
  label(Math.min(last, Math.floor(leader.currentTime * fps)));
  for (const video of followers) {
    const behind = leader.currentTime - video.currentTime;
    if (video.seeking) continue;
    if (Math.abs(behind) > JUMP) video.currentTime = leader.currentTime;
    else video.playbackRate = Math.abs(behind) < 0.25 / fps ? 1 : 2 ** (4 * behind);
  }
  request = requestAnimationFrame(follow);
}

const stop = () => show(scrubber.valueAsNumber);

function setReady(value) {
  ready = value;
  for (const control of document.querySelectorAll(".controls button")) control.disabled = !ready;
  stop();
}

button.addEventListener("click", () => (playing ? stop() : play()));
byId("back").addEventListener("click", () => show(scrubber.valueAsNumber - 1));
byId("forward").addEventListener("click", () => show(scrubber.valueAsNumber + 1));
scrubber.addEventListener("input", stop);
// After Back, the browser moves the slider to where it was, without an input event.
for (const type of ["pageshow", "popstate"]) addEventListener(type, () => setTimeout(stop));
leader.addEventListener("ended", () => playing && show(last));
for (const link of document.querySelectorAll("[data-place]")) {
  link.addEventListener("click", () => show(Number(link.dataset.place)));
}
const chart = cursor.ownerSVGElement;
chart.addEventListener("click", (event) => {
  const { left, width } = chart.getBoundingClientRect();
  const index = indices[0] + (span * (event.clientX - left)) / width;
  const place = indices.findIndex((each) => each >= index - 0.5);
  show(place < 0 ? last : place);
});

setReady(false);
for (const video of videos) {
  video.addEventListener("loadedmetadata", () => setReady(videos.every((each) => each.readyState)));
  video.addEventListener("error", () => {
    [byId("missing").hidden, position.value, scrubber.disabled] = [false, "", true];
    setReady(false);
  });
  seekable(video.dataset.file).then((address) => (video.src = address));
}
