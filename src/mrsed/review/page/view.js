// One detection's spectrogram and sound, and what the pointer does to them.

export const $ = (id) => document.getElementById(id);

// Names only ever reach the page as text nodes.
export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("mrsed has stopped. Earlier verdicts are saved; run the same command to carry on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export function complain(error) {
  $("fault").textContent = error?.message ?? "";
  $("fault").hidden = !error;
}

export function clock(seconds, decimals) {
  const time = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(time / 3600), Math.floor(time / 60) % 60];
  const rest = (time % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const about = await (await ask("about")).json();
const CONTEXT_FRAMES = 30; // of the detector, on each side; so a bat's call is shown closer than an owl's
const CLIPS_KEPT = 12;
const CLICK_PIXELS = 5;
const LETTER_PIXELS = 7;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${100 * share}%`;
const decoder = new OfflineAudioContext(1, 1, 48000);
const clips = new Map();
let item, stretch, source; // the detection with its edges as dragged, what is in view, and what is playing
let audio; // opened when it is first needed, as that is slow
let ceiling = about.rate / 2;
let playing = 0; // counts requests, so that a sound which arrives late is dropped

function fitted({ recording, seconds: length, rate }, start, wanted) {
  const seconds = Math.min(Math.max(wanted, 0.01), length, about.maxSeconds, about.maxSamples / rate);
  return { recording, start: clamp(start, 0, length - seconds), seconds };
}

function around(detection) {
  const length = detection.offset - detection.onset;
  const margin = Math.max(CONTEXT_FRAMES * about.frameSeconds, length / 2);
  const { seconds } = fitted(detection, 0, length + 2 * margin);
  return fitted(detection, detection.onset - Math.max((seconds - length) / 2, seconds / 10), seconds);
}

const topOf = (detection) => Math.max(500, Math.floor(Math.min(ceiling, detection.rate / 2)));
const clipAddress = (kind, query) => `clip/${kind}?${new URLSearchParams(query)}`;

function clip(kind, query, decode) {
  const address = clipAddress(kind, query);
  const loading = clips.get(address) ?? ask(address).then(decode);
  loading.catch(() => clips.delete(address));
  clips.delete(address);
  clips.set(address, loading);
  if (clips.size > CLIPS_KEPT) clips.delete(clips.keys().next().value);
  return loading;
}

const pictureOf = (detection, part) =>
  clip("picture", { ...part, top: topOf(detection) }, async (reply) => createImageBitmap(await reply.blob()));
const soundOf = (part) =>
  clip("sound", { ...part, slowing: $("slowing").value }, async (reply) => decoder.decodeAudioData(await reply.arrayBuffer()));

export function prepare(detection) {
  pictureOf(detection, around(detection));
  soundOf(around(detection));
}

function place(node, { onset, offset }) {
  node.style.left = percent((onset - stretch.start) / stretch.seconds);
  node.style.width = percent((offset - onset) / stretch.seconds);
  return node;
}

function drawAxis(axis, side, start, span, count, text) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= span / count);
  axis.replaceChildren();
  for (let tick = Math.ceil(start / step); tick * step <= start + span; tick++) {
    const label = axis.appendChild(element("span", "", text(tick * step, step)));
    label.style[side] = percent((tick * step - start) / span);
  }
}

function drawBox() {
  place($("box"), item);
  const length = item.offset - item.onset;
  const lasts = length < 1 ? `${Math.round(1000 * length)} ms` : `${length.toFixed(2)} s`;
  $("facts").textContent = `score ${item.score.toFixed(2)} · ${lasts} at ${clock(item.onset, 2)}`;
}

export async function drawMarks() {
  const shown = stretch;
  const marks = await (await ask(clipAddress("marks", shown))).json();
  if (shown !== stretch) return;
  const width = $("stage").clientWidth;
  const lanes = []; // where each row of marks ends so far
  const others = marks.filter((mark) => mark.id !== item.id).sort((a, b) => a.onset - b.onset);
  $("marks").replaceChildren(...others.map((mark) => {
    const lane = [...lanes, 0].findIndex((end) => end <= mark.onset);
    const textSeconds = ((mark.label.length + 3) * LETTER_PIXELS * stretch.seconds) / width;
    lanes[lane] = Math.max(mark.offset, Math.max(mark.onset, stretch.start) + textSeconds);
    const node = "id" in mark ? element("div", "mark", `${mark.label}?`) : element("div", "mark accepted", `✓ ${mark.label}`);
    node.style.top = `${30 + 22 * lane}px`;
    return place(node, { onset: Math.max(mark.onset, stretch.start), offset: mark.offset });
  }));
}

async function draw(part) {
  stop();
  stretch = part;
  drawBox();
  const decimals = (step) => Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  drawAxis($("times"), "left", part.start, part.seconds, 12, (time, step) => clock(time, decimals(step)));
  drawAxis($("hertz"), "bottom", 0, topOf(item), 8, (hertz) => (hertz ? hertz / 1000 : "kHz"));
  $("marks").replaceChildren();
  const canvas = $("picture");
  canvas.width = 1; // which clears it, so that no verdict is given on the last one's picture
  const picture = await pictureOf(item, part);
  if (part !== stretch) return;
  Object.assign(canvas, { width: picture.width, height: picture.height });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  drawMarks().catch(complain);
}

export function show(detection) {
  item = { ...detection };
  $("label").textContent = item.label;
  $("name").textContent = $("name").title = item.name.replace(/^(\.\.\/)+/, "");
  const drawn = draw(around(item));
  if ($("autoplay").checked && (navigator.userActivation?.hasBeenActive ?? true)) play().catch(complain);
  return drawn;
}

export const edges = () => ({ onset: item.onset, offset: item.offset });
export const pan = (share) => draw(fitted(item, stretch.start + share * stretch.seconds, stretch.seconds));

export function zoom(factor) {
  const { seconds } = fitted(item, 0, stretch.seconds * factor);
  return draw(fitted(item, stretch.start + (stretch.seconds - seconds) / 2, seconds));
}

export function scaleFrequencies(factor) {
  ceiling = clamp(topOf(item) * factor, 500, item.rate / 2);
  return draw({ ...stretch });
}

export function stop() {
  playing++;
  source?.stop();
  source = null;
  for (const sweep of $("cursor").getAnimations()) sweep.cancel();
}

// By default from just before the detection, if that is in view.
export async function play(from) {
  stop();
  const [turn, part, slowing] = [playing, stretch, Number($("slowing").value)];
  const lead = item.onset - 0.4 / slowing;
  from ??= lead > part.start && lead < part.start + part.seconds ? lead : part.start;
  audio ??= new AudioContext();
  const [buffer] = await Promise.all([soundOf(part), audio.resume()]);
  if (turn !== playing) return;
  source = new AudioBufferSourceNode(audio, { buffer });
  source.connect(audio.destination);
  source.start(0, (from - part.start) * slowing);
  const translate = [from - part.start, buffer.duration / slowing].map((time) => percent(time / part.seconds));
  const duration = 1000 * Math.max(0, buffer.duration - (from - part.start) * slowing);
  $("cursor").animate({ translate }, { duration, delay: 1000 * (audio.outputLatency ?? 0) });
}

// `onDrawn` is given each span that is dragged out; its outline stays until that has finished.
export function followPointer(onDrawn) {
  const stage = $("stage");
  const timeAt = ({ clientX }) => {
    const { left, width } = stage.getBoundingClientRect();
    return stretch.start + clamp((clientX - left) / width, 0, 1) * stretch.seconds;
  };
  stage.onpointerdown = (down) => {
    if (down.button) return;
    const { edge } = down.target.dataset;
    const [dragged, before, first] = [item, edges(), timeAt(down)];
    let span;
    stage.setPointerCapture(down.pointerId);
    stage.onpointermove = (move) => {
      const time = timeAt(move);
      if (dragged !== item) return;
      if (edge) {
        const [low, high] = edge === "onset" ? [0, item.offset - 0.002] : [item.onset + 0.002, item.seconds];
        item[edge] = clamp(before[edge] + time - first, low, high);
        drawBox();
      } else if (span || Math.abs(move.clientX - down.clientX) > CLICK_PIXELS) {
        span = { onset: Math.min(first, time), offset: Math.max(first, time) };
        place($("drawn"), span).hidden = false;
      }
    };
    stage.onlostpointercapture = async () => {
      stage.onpointermove = null;
      if (dragged === item && !edge) await (span ? onDrawn(span) : play(first)).catch(complain);
      $("drawn").hidden = true;
    };
  };
}
