"use strict";

const PAGE_SIZE = 30; // cards, which fill a laptop's screen
const SCROLL_SHARE = 0.8; // of the screen, so that a row that was cut off is seen whole
const WHITE = 254;
const MISSING = 255;
const MISSING_COLOUR = [240, 217, 168];
const CURVE = { width: 480, height: 200, margin: 12 }; // pixels of its canvas
const CARD_WIDTH = { curve: 200, image: 112 }; // CSS pixels, for each channel

const byId = (id) => document.getElementById(id);
const review = JSON.parse(byId("review").textContent);
const nPages = Math.ceil(review.cards.length / PAGE_SIZE);

// Each page has its own key, so labels never reach the cards of another.
const storageKey = `skshape-review-${byId("review").dataset.key}`;

// `labels` maps the number of each card that was looked at to whether it is real,
// or to null if it is left without a verdict.
const state = { labels: {}, page: 0, order: "doubt" };
const earlierStates = []; // to which undoing leads back
let lastClicked = null;

function withStorage(action) {
  try {
    action();
  } catch {
    byId("warning").hidden = false;
  }
}

function restore() {
  withStorage(() => Object.assign(state, JSON.parse(localStorage.getItem(storageKey))));
}

function store() {
  withStorage(() => localStorage.setItem(storageKey, JSON.stringify(state)));
}

const isReal = (number) => state.labels[number] ?? review.cards[number].isReal;
const isLeftOut = (number) => state.labels[number] === null;
const verdict = (number) => (isLeftOut(number) ? "unsure" : isReal(number) ? "real" : "bogus");
const labelledNumbers = () => Object.keys(state.labels).filter((number) => !isLeftOut(number));
const count = (n) => n.toLocaleString("en");
const say = (text) => (byId("message").textContent = text);

function numbersOnPage() {
  const sign = { doubt: 0, high: -1, low: 1 }[state.order];
  const score = (number) => sign * review.cards[number].score;
  const numbers = [...review.cards.keys()].sort((a, b) => score(a) - score(b));
  return numbers.slice(state.page * PAGE_SIZE, (state.page + 1) * PAGE_SIZE);
}

// Drawing

function drawImage(canvas, levels, [height, width]) {
  Object.assign(canvas, { width, height, className: "image" });
  const image = new ImageData(width, height);
  levels.forEach((level, i) => {
    const colour = level === MISSING ? MISSING_COLOUR : [level, level, level];
    image.data.set([...colour, 255], 4 * i);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawCurve(canvas, levels) {
  const { width, height, margin } = CURVE;
  Object.assign(canvas, { width, height, className: "curve" });
  const context = canvas.getContext("2d");
  levels.forEach((level, i) => {
    if (level === MISSING) return;
    const x = ((i + 0.5) / levels.length) * width;
    const y = height - margin - (level / WHITE) * (height - 2 * margin);
    if (levels[i - 1] === MISSING) context.moveTo(x, y);
    context.lineTo(x, y);
  });
  Object.assign(context, { lineWidth: 2.5, lineJoin: "round", lineCap: "round" });
  context.stroke();
}

function makePictures({ shape: [nChannels, ...shape], bytes }) {
  const levels = Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0));
  const size = levels.length / nChannels;
  const draw = shape.length === 1 ? drawCurve : drawImage;
  return Array.from({ length: nChannels }, (_, channel) => {
    const picture = document.createElement("span");
    picture.className = "picture";
    const canvas = picture.appendChild(document.createElement("canvas"));
    draw(canvas, levels.subarray(channel * size, (channel + 1) * size), shape);
    const figure = document.createElement("span");
    figure.append(picture);
    if (nChannels > 1) {
      const caption = figure.appendChild(document.createElement("span"));
      caption.className = "channel";
      caption.textContent = review.channels[channel] ?? `channel ${channel}`;
    }
    return figure;
  });
}

function makeCard(number) {
  const card = review.cards[number];
  const element = byId("card").content.firstElementChild.cloneNode(true);
  const cells = card.cells.map((cell, i) => [review.header[i], cell]);
  element.title = cells.map(([name, cell]) => `${name}: ${cell}`).join("\n");
  element.querySelector(".pictures").append(...makePictures(card));
  element.querySelector(".note").textContent = card.note;
  element.querySelector(".name").textContent = card.name;
  element.dataset.number = number;
  element.addEventListener("click", () => label(number, !isReal(number), element));
  element.addEventListener("contextmenu", (event) => {
    event.preventDefault();
    label(number, null, element);
  });
  showVerdict(number, element);
  return element;
}

function showVerdict(number, element) {
  element.setAttribute("aria-pressed", isReal(number));
  element.classList.toggle("labelled", number in state.labels);
  element.classList.toggle("left-out", isLeftOut(number));
  element.querySelector(".verdict").textContent = verdict(number);
}

function showProgress() {
  const nLabelled = labelledNumbers().length;
  const earlier = review.earlier.length ? `, and ${count(review.earlier.length)} before` : "";
  byId("progress").textContent =
    `${count(nLabelled)} of ${count(review.cards.length)} labelled${earlier}`;
  byId("save").disabled = byId("copy").disabled = nLabelled === 0;
  byId("undo").disabled = earlierStates.length === 0;
  if (!byId("table").hidden) byId("table").value = asTable();
}

function showPage() {
  byId("cards").replaceChildren(...numbersOnPage().map(makeCard));
  byId("order").value = state.order;
  byId("page").textContent = `${state.page + 1} / ${nPages}`;
  byId("previous").disabled = state.page === 0;
  byId("next").disabled = state.page === nPages - 1;
  showProgress();
}

// What the user does

function label(number, value, element) {
  earlierStates.push(structuredClone(state));
  state.labels[number] = value;
  store();
  showVerdict(number, element);
  showProgress();
}

function leaveOutFocused() {
  const element = document.activeElement;
  if (element.dataset.number) label(element.dataset.number, null, element);
}

function undo() {
  if (earlierStates.length === 0) return;
  Object.assign(state, earlierStates.pop());
  store();
  say("");
  showPage();
}

function turnTo(page) {
  state.page = Math.min(Math.max(page, 0), nPages - 1);
  store();
  say("");
  showPage();
  byId("cards").firstElementChild.focus();
  scrollTo(0, 0);
}

function acceptPage() {
  earlierStates.push(structuredClone(state));
  const numbers = numbersOnPage().filter((number) => !isLeftOut(number));
  for (const number of numbers) state.labels[number] = isReal(number);
  const wasLast = state.page === nPages - 1;
  turnTo(state.page + 1);
  if (wasLast) say("That was the last page. Save your labels.");
}

// The key must not accept cards that have not been on the screen.
function scrollOrAccept() {
  const last = byId("cards").lastElementChild.querySelector("canvas");
  if (last.getBoundingClientRect().bottom > innerHeight) scrollBy(0, SCROLL_SHARE * innerHeight);
  else acceptPage();
}

function asTable() {
  const labelled = labelledNumbers().map((n) => [...review.cards[n].cells, verdict(n)]);
  const quote = (cell) => (/[",\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const rows = [review.header, ...review.earlier, ...labelled];
  return rows.map((cells) => `${cells.map(quote).join(",")}\n`).join("");
}

function save() {
  if (labelledNumbers().length === 0) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([asTable()], { type: "text/csv" }));
  link.download = review.name;
  link.click();
  say(`Saved ${count(labelledNumbers().length)} labels as ${review.name}, among your downloads. ` +
    'If none arrived, as in Jupyter, use "Show as text".');
}

function showAsText() {
  Object.assign(byId("table"), { hidden: false, value: asTable() }).select();
  say(`Copy this into a file named ${review.name}.`);
}

// The second click of a double one must not act on what the first has brought up.
function ignoreDoubleClick(event) {
  const target = event.target.closest("button");
  const isRepeatable = target?.matches(".card, #next, #previous, #undo");
  if (event.detail > 1 && !(isRepeatable && target === lastClicked)) event.stopPropagation();
  lastClicked = target;
}

function moveFocus(across, down) {
  const cards = [...byId("cards").children];
  const nColumns = getComputedStyle(byId("cards")).gridTemplateColumns.split(" ").length;
  const current = cards.indexOf(document.activeElement);
  cards[current < 0 ? 0 : current + across + down * nColumns]?.focus();
}

const KEYS = {
  a: scrollOrAccept,
  n: () => turnTo(state.page + 1),
  p: () => turnTo(state.page - 1),
  s: save,
  u: undo,
  x: leaveOutFocused,
  arrowleft: () => moveFocus(-1, 0),
  arrowright: () => moveFocus(1, 0),
  arrowup: () => moveFocus(0, -1),
  arrowdown: () => moveFocus(0, 1),
};

function onKey(event) {
  const key = event.key.toLowerCase();
  const isForBrowser = event.ctrlKey || event.metaKey || event.altKey;
  if (isForBrowser || event.target.matches?.("select, textarea")) return;
  // A key that is held down must not accept, flip or save again.
  const isHeld = event.repeat && ["a", "s", "x", "enter", " "].includes(key);
  if (isHeld || KEYS[key]) event.preventDefault();
  if (!isHeld) KEYS[key]?.();
}

function start() {
  const [nChannels, ...shape] = review.cards[0].shape;
  const width = nChannels * CARD_WIDTH[shape.length === 1 ? "curve" : "image"];
  byId("cards").style.setProperty("--card-width", `${width}px`);
  byId("cards").classList.toggle("marks-centre", review.marksCentre);
  byId("order").hidden = !review.cards[0].note; // no model gave a verdict

  if (review.title) document.title = byId("title").textContent = `Review of ${review.title}`;
  if (review.nUnlabelled > review.cards.length) {
    byId("limit").textContent =
      `This page holds ${count(review.cards.length)} of the ${count(review.nUnlabelled)} without a label.`;
  }

  addEventListener("click", ignoreDoubleClick, { capture: true });
  byId("undo").addEventListener("click", undo);
  byId("copy").addEventListener("click", showAsText);
  byId("accept").addEventListener("click", acceptPage);
  byId("next").addEventListener("click", KEYS.n);
  byId("previous").addEventListener("click", KEYS.p);
  byId("save").addEventListener("click", save);
  byId("order").addEventListener("change", (event) => {
    state.order = event.target.value;
    turnTo(0);
  });
  addEventListener("keydown", onKey);
  addEventListener("storage", () => {
    restore(); // the same page, in another tab
    showPage();
  });
  restore();
  showPage();
}

start();
