"use strict";

// Only one page of cards exists at a time, which keeps thousands of slides quick.
const PAGE = 120;
const byId = (id) => document.getElementById(id);
const { kinds, slides } = JSON.parse(byId("data").textContent);

const MEASURES = {
  count: ["Sections", 0],
  number: ["Section", 0],
  tissue: ["Tissue mm²", 2],
  fragments: ["Fragments", 0],
  pen: ["Pen mm²", 2],
  score: ["Tumor score", 3],
  focus: ["Largest focus mm²", 2],
  ratio: ["Tumor-stroma ratio", 2],
  uncertain: ["Uncertain fraction", 3],
  dropped: ["Small sections dropped", 0],
};
const measuresOf = (things) => Object.keys(MEASURES).filter((key) => things.some((thing) => key in thing));
const format = (thing, key) => thing[key]?.toFixed(MEASURES[key][1]) ?? "";
const gravity = (slide) => (slide.concerns.length ? kinds.indexOf(slide.concerns[0][0]) : kinds.length);

const FILTERS = new Map([
  ["All", () => true],
  ["Need a look", (slide) => slide.concerns.length > 0],
  ...kinds.map((kind) => [kind[0].toUpperCase() + kind.slice(1), (slide) => slide.concerns.some(([k]) => k === kind)]),
]);
const view = { filter: "All", reversed: false, page: 0, shown: [], open: 0 };

// Names and reasons only ever become text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function picture(slide, key) {
  const absent = (text) => element("div", { className: "picture" }, text);
  if (!slide[key]) return absent("No result");
  const image = element("img", { className: "picture", loading: "lazy", alt: `Outlines on ${slide.name}` });
  image.onerror = () => image.replaceWith(absent("Keep this page beside the slides' folders"));
  image.src = slide[key];
  return image;
}

function facts(slide, keys) {
  const pairs = keys.flatMap((key) => [element("dt", {}, MEASURES[key][0]), element("dd", {}, format(slide, key))]);
  const notes = slide.concerns.map(([kind, text]) =>
    element("p", { className: kind === "failed" ? "concern failed" : "concern" }, text),
  );
  return [...notes, element("dl", {}, ...pairs)];
}

function card(slide, index) {
  const keys = ["count", "tissue", "pen", "score", "focus"].filter((key) => key in slide);
  const open = (event) => {
    if (event.type === "click" ? getSelection().isCollapsed : event.key === "Enter") {
      event.preventDefault();
      enlarge(index);
    }
  };
  const content = [picture(slide, "thumbnail"), element("h2", {}, slide.name), ...facts(slide, keys)];
  return element("article", { tabIndex: 0, onclick: open, onkeydown: open }, ...content);
}

function sectionTable(sections) {
  const keys = measuresOf(sections);
  const row = (tag, text) => element("tr", {}, ...keys.map((key) => element(tag, {}, text(key))));
  const rows = sections.map((section) => row("td", (key) => format(section, key)));
  return element("table", {}, row("th", (key) => MEASURES[key][0]), ...rows);
}

function enlarge(index) {
  const slide = view.shown[index];
  if (!slide) return;
  view.open = index;
  if (Math.floor(index / PAGE) !== view.page) showPage(Math.floor(index / PAGE));
  byId("viewer-picture").replaceChildren(picture(slide, "overview"));
  byId("viewer-name").textContent = slide.name;
  const notices = (slide.notices ?? []).map((notice) => element("p", {}, notice));
  byId("viewer-facts").replaceChildren(...facts(slide, measuresOf([slide])), sectionTable(slide.sections ?? []), ...notices);
  if (!byId("viewer").open) byId("viewer").showModal();
}

function showPage(page) {
  view.page = page;
  const first = page * PAGE;
  const onPage = view.shown.slice(first, first + PAGE);
  byId("cards").replaceChildren(...onPage.map((slide, index) => card(slide, first + index)));
  const position = `${first + 1} to ${first + onPage.length} of ${view.shown.length}`;
  byId("position").textContent = onPage.length ? position : "No slide matches";
  byId("earlier").disabled = page === 0;
  byId("later").disabled = first + PAGE >= view.shown.length;
  scrollTo(0, 0);
}

function refresh() {
  const fold = (text) => text.normalize("NFC").toLowerCase();
  const words = fold(byId("search").value).split(/\s+/);
  const key = byId("sort").value;
  const sign = view.reversed ? -1 : 1;
  const rank = { look: gravity, name: (slide) => slide.place }[key] ?? ((slide) => -slide[key]);
  // A slide without the number comes last in either direction.
  const place = (slide) => (Number.isNaN(rank(slide)) ? Number.MAX_VALUE : sign * rank(slide));
  view.shown = slides
    .filter(FILTERS.get(view.filter))
    .filter((slide) => words.every((word) => fold(`${slide.name} ${slide.concerns.join(" ")}`).includes(word)))
    .sort((a, b) => place(a) - place(b));
  for (const button of byId("filters").children) button.ariaPressed = button.value === view.filter;
  byId("reverse").ariaPressed = view.reversed;
  showPage(0);
}

function start() {
  const names = new Intl.Collator(undefined, { numeric: true });
  slides.sort((a, b) => names.compare(a.name, b.name)).forEach((slide, place) => (slide.place = place));
  const total = (key) => slides.reduce((sum, slide) => sum + (slide[key] ?? 0), 0);
  const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const tissue = `${total("tissue").toFixed(1)} mm² of tissue`;
  byId("totals").textContent = `${counted(slides.length, "slide")}, ${counted(total("count"), "section")}, ${tissue}`;

  const change = (changes) => {
    Object.assign(view, changes);
    refresh();
  };
  for (const [filter, passes] of FILTERS) {
    const count = slides.filter(passes).length;
    const button = element("button", { value: filter, onclick: () => change({ filter }) }, `${filter} (${count})`);
    if (count || filter === "Need a look") byId("filters").append(button);
  }
  const measures = measuresOf(slides).map((key) => new Option(MEASURES[key][0], key));
  byId("sort").append(new Option("Need a look", "look"), new Option("Name", "name"), ...measures);

  byId("search").oninput = refresh;
  byId("sort").onchange = () => change({ reversed: false });
  byId("reverse").onclick = () => change({ reversed: !view.reversed });
  byId("earlier").onclick = () => showPage(view.page - 1);
  byId("later").onclick = () => showPage(view.page + 1);
  byId("previous").onclick = () => enlarge(view.open - 1);
  byId("next").onclick = () => enlarge(view.open + 1);
  byId("close").onclick = () => byId("viewer").close();
  byId("viewer").onclose = () => byId("cards").children[view.open % PAGE].scrollIntoView({ block: "nearest" });
  byId("viewer").onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) enlarge(view.open + step);
  };
  refresh();
}

start();
