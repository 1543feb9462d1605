"use strict";
const { fps, indices, times } = JSON.parse(document.getElementById("timeline").textContent);
const videos = [...document.querySelectorAll("video")];
const [leader, ...followers] = videos;
const [button, scrubber, position, cursor] = ["play", "scrubber", "position", "cursor"].map((id) =>
  document.getElementById(id),
);
const last = indices.length - 1;
const span = indices[last] - indices[0];
// A video further than this many seconds from the first one jumps; a nearer one changes its speed.
const JUMP = 0.5;
let playing = false;
let request;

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
  for (const video of videos) {
    video.pause();
    video.currentTime = (place + 0.5) / fps;
  }
  label(place);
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

button.addEventListener("click", () => (playing ? show(scrubber.valueAsNumber) : play()));
scrubber.addEventListener("input", () => show(scrubber.valueAsNumber));
leader.addEventListener("ended", () => playing && show(last));
const links = [...document.querySelectorAll("[data-place]")];
for (const link of links) {
  link.addEventListener("click", () => show(Number(link.dataset.place)));
}
const chart = cursor.ownerSVGElement;
chart.addEventListener("click", (event) => {
  const { left, width } = chart.getBoundingClientRect();
  const index = indices[0] + (span * (event.clientX - left)) / width;
  const place = indices.findIndex((each) => each >= index - 0.5);
  show(place < 0 ? last : place);
});
// The page opens on a frame that shows a difference, if there is one.
show(links.length ? Math.min(...links.map((link) => link.dataset.place)) : 0);
