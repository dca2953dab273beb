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

// `labels` maps the number of each card that was looked at to whether it is real.
const state = { labels: {}, page: 0, order: "doubt" };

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
const verdict = (number) => (isReal(number) ? "real" : "bogus");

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
    return picture;
  });
}

function makeCard(number) {
  const card = review.cards[number];
  const element = byId("card").content.firstElementChild.cloneNode(true);
  const cells = review.header.map((name, i) => [name, card.cells[i]]);
  element.title = cells.map(([name, cell]) => `${name}: ${cell}`).join("\n");
  element.querySelector(".pictures").append(...makePictures(card));
  element.querySelector(".note").textContent = card.note;
  element.querySelector(".name").textContent = cells
    .filter(([name]) => name !== "file")
    .map(([, cell]) => cell)
    .join(", ");
  element.addEventListener("click", () => flip(number, element));
  showVerdict(number, element);
  return element;
}

function showVerdict(number, element) {
  element.setAttribute("aria-pressed", isReal(number));
  element.classList.toggle("labelled", number in state.labels);
  element.querySelector(".verdict").textContent = verdict(number);
}

function showProgress() {
  const count = (n) => n.toLocaleString("en");
  const nLabelled = Object.keys(state.labels).length;
  const earlier = review.earlier.length ? `, and ${count(review.earlier.length)} before` : "";
  byId("progress").textContent =
    `${count(nLabelled)} of ${count(review.cards.length)} labelled${earlier}`;
  byId("save").disabled = nLabelled === 0;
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

function flip(number, element) {
  state.labels[number] = !isReal(number);
  store();
  showVerdict(number, element);
  showProgress();
}

function turnTo(page) {
  state.page = Math.min(Math.max(page, 0), nPages - 1);
  store();
  showPage();
  byId("cards").firstElementChild.focus();
  scrollTo(0, 0);
}

function acceptPage() {
  for (const number of numbersOnPage()) state.labels[number] = isReal(number);
  turnTo(state.page + 1);
}

// The key must not accept cards that have not been on the screen.
function scrollOrAccept() {
  const last = byId("cards").lastElementChild.querySelector("canvas");
  if (last.getBoundingClientRect().bottom > innerHeight) scrollBy(0, SCROLL_SHARE * innerHeight);
  else acceptPage();
}

function save() {
  const labelled = Object.keys(state.labels).map((number) => [
    ...review.cards[number].cells,
    verdict(number),
  ]);
  if (labelled.length === 0) return;
  const quote = (cell) => (/[",\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const rows = [[...review.header, "label"], ...review.earlier, ...labelled];
  const lines = rows.map((cells) => `${cells.map(quote).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = `${review.name}.csv`;
  link.click();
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
  arrowleft: () => moveFocus(-1, 0),
  arrowright: () => moveFocus(1, 0),
  arrowup: () => moveFocus(0, -1),
  arrowdown: () => moveFocus(0, 1),
};

function onKey(event) {
  const action = KEYS[event.key.toLowerCase()];
  const isForBrowser = event.ctrlKey || event.metaKey || event.altKey;
  if (!action || isForBrowser || event.target === byId("order")) return;
  event.preventDefault();
  // A key that is held down must not accept pages unseen.
  if (!event.repeat || action !== scrollOrAccept) action();
}

function start() {
  const [nChannels, ...shape] = review.cards[0].shape;
  const width = nChannels * CARD_WIDTH[shape.length === 1 ? "curve" : "image"];
  byId("cards").style.setProperty("--card-width", `${width}px`);
  byId("cards").classList.toggle("marks-centre", review.marksCentre);
  byId("order").hidden = !review.cards[0].note; // no model gave a verdict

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
