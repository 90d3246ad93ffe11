
// The list of slides. The address holds the whole view, so Back, Forward and a reload just show what it says.

// Only one page of cards exists at a time, which keeps thousands of slides quick.
const PAGE = 120;
const DEFAULTS = { search: "", show: "All", sort: "look", reversed: "", ungrouped: "", page: "1", slide: "" };
const FILTERS = new Map([
  ["All", () => true],
  ["Need a look", (slide) => slide.concerns.length > 0],
  ...kinds.map((kind) => [kind[0].toUpperCase() + kind.slice(1), (slide) => slide.concerns.some(([k]) => k === kind)]),
]);
const hasCases = slides.some((slide) => slide.case);
const isGrouped = () => hasCases && !view.ungrouped;
const cases = byCase(slides);
let view = DEFAULTS;
let shown = [];

const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const gravity = (slide) => (slide.concerns.length ? kinds.indexOf(slide.concerns[0][0]) : kinds.length);
const indexOf = (id) => shown.findIndex((slide) => slide.id === id);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const pageOf = (index) => Math.floor(index / PAGE) + 1;

function byCase(some) {
  const groups = new Map(some.map((slide) => [slide.case, []]));
  for (const slide of some) groups.get(slide.case).push(slide);
  return groups;
}

function go(changes, how = "pushState", state = null) {
  const chosen = Object.entries({ ...view, ...changes }).filter(([key, value]) => String(value) !== DEFAULTS[key]);
  history[how](state, "", `#${new URLSearchParams(chosen)}`);
  render();
}

function arrange() {
  const words = fold(view.search).split(/\s+/);
  const sign = view.reversed ? -1 : 1;
  const look = (slide) => gravity(slide) - (slide.concerns[0]?.[0] === "suspicious" ? slide.highest / 2 : 0);
  const rank = { look, name: (slide) => slide.place }[view.sort] ?? ((slide) => -slide[view.sort]);
  // A slide without the number comes last in either direction.
  const place = (slide) => (Number.isNaN(rank(slide)) ? Number.MAX_VALUE : sign * rank(slide));
  const sorted = slides
    .filter((slide) => FILTERS.get(view.show)(slide) && words.every((word) => slide.folded.includes(word)))
    .sort((a, b) => place(a) - place(b));
  // A case comes where its first slide would.
  return isGrouped() ? [...byCase(sorted).values()].flat() : sorted;
}

function card(slide) {
  const open = (event) => {
    if (event.type === "click" ? getSelection().isCollapsed : event.key === "Enter") {
      event.preventDefault();
      go({ slide: slide.id }, "pushState", { opened: true });
    }
  };
  let picture = absent("No result");
  if (slide.size) {
    picture = element("img", { className: "picture", loading: "lazy", alt: `Outlines on ${slide.name}` });
    Object.assign(picture, { onerror: () => picture.replaceWith(absent(MISSING)), src: url(slide, files.thumbnail) });
  }
  const keys = ["count", "pieces", "tissue_area_mm2", "usable_area_mm2", "tumor_score", "largest_focus_mm2"];
  const content = [picture, element("h2", {}, slide.name), ...facts(slide, keys), ...(slide.size ? [leftOut.box(slide)] : [])];
  return element("article", { tabIndex: 0, onclick: open, onkeydown: open }, ...content);
}

// The heading speaks of the whole case, whatever the filter or the page hides.
function caseBox([name, members]) {
  const scores = cases.get(name).filter((slide) => "tumor_score" in slide).map((slide) => slide.tumor_score);
  const highest = name && scores.length ? `, highest score ${digits(Math.max(...scores), "tumor_score")}` : "";
  const summary = element("p", { className: "note" }, counted(cases.get(name).length, "slide") + highest);
  return element("section", {}, element("h3", {}, name ? `Case ${name}` : "No case"), summary, ...members.map(card));
}

function showCards() {
  const first = (view.page - 1) * PAGE;
  const onPage = shown.slice(first, first + PAGE);
  byId("cards").replaceChildren(...(isGrouped() ? [...byCase(onPage)].map(caseBox) : onPage.map(card)));
  const position = `${first + 1} to ${first + onPage.length} of ${shown.length}`;
  byId("position").textContent = onPage.length ? position : "No slide matches";
  byId("earlier").disabled = first === 0;
  byId("later").disabled = first + PAGE >= shown.length;
}

function render() {
  const before = view;
  view = { ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  // The address may be that of an earlier report in this folder.
  if (![...byId("filters").children].some((button) => button.value === view.show)) view.show = DEFAULTS.show;
  if (![...byId("sort").options].some((option) => option.value === view.sort)) view.sort = DEFAULTS.sort;
  shown = arrange();
  const open = indexOf(view.slide);
  const left = open < 0 ? indexOf(before.slide) : -1;
  const page = Math.max(open, left) >= 0 ? pageOf(Math.max(open, left)) : parseInt(view.page) || 1;
  view.page = Math.max(Math.min(page, pageOf(shown.length - 1)), 1);
  if (open < 0) view.slide = "";

  if (byId("search").value !== view.search) byId("search").value = view.search;
  byId("sort").value = view.sort;
  byId("reverse").ariaPressed = Boolean(view.reversed);
  byId("group").ariaPressed = !view.ungrouped;
  for (const button of byId("filters").children) button.ariaPressed = button.value === view.show;
  if (before === DEFAULTS || Object.keys(DEFAULTS).some((key) => key !== "slide" && view[key] !== before[key])) {
    showCards();
    scrollTo(0, 0);
  }
  if (open >= 0) {
    byId("place").textContent = `${open + 1} of ${shown.length}`;
    showSlide(shown[open]);
  } else {
    byId("viewer").close();
    if (left >= 0) {
      go({}, "replaceState");
      document.querySelectorAll("article")[left % PAGE].focus();
    }
  }
}

function step(by) {
  const slide = shown[indexOf(view.slide) + by];
  if (slide) go({ slide: slide.id }, "replaceState", history.state);
}

function start() {
  slides.sort((a, b) => natural.compare(a.name, b.name));
  slides.forEach((slide, place) => Object.assign(slide, { place, folded: fold(`${slide.name} ${slide.case}`) }));
  const total = (key) => slides.reduce((sum, slide) => sum + (slide[key] ?? 0), 0);
  const tissue = `${total("tissue_area_mm2").toFixed(1)} mm² of tissue`;
  byId("totals").textContent = `${counted(slides.length, "slide")}, ${counted(total("count"), "section")}, ${tissue}`;

  for (const [show, passes] of FILTERS) {
    const count = slides.filter(passes).length;
    const button = element("button", { value: show, onclick: () => go({ show, page: 1 }) }, `${show} (${count})`);
    if (count || show === "All" || show === "Need a look") byId("filters").append(button);
  }
  const sortable = Object.entries(SLIDE_MEASURES).filter(([key]) => key !== "cut_off" && slides.some((slide) => slide[key] || (key === "tumor_score" && key in slide)));
  const orders = [["look", "Need a look"], ["name", "Name"], ...sortable];
  byId("sort").append(...orders.map(([key, name]) => new Option(name, key)));

  // One search is one step in the history, however many keys it takes.
  byId("search").oninput = ({ target }) =>
    go({ search: target.value, page: 1 }, history.state?.typing ? "replaceState" : "pushState", { typing: true });
  byId("sort").onchange = ({ target }) => go({ sort: target.value, reversed: "", page: 1 });
  byId("reverse").onclick = () => go({ reversed: view.reversed ? "" : 1, page: 1 });
  byId("group").onclick = () => go({ ungrouped: view.ungrouped ? "" : 1, page: 1 });
  byId("group").hidden = !hasCases;
  byId("earlier").onclick = () => go({ page: view.page - 1 });
  byId("later").onclick = () => go({ page: view.page + 1 });
  byId("save").onclick = () => leftOut.save();
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("close").onclick = () => byId("viewer").close();
  byId("viewer").onclose = () => {
    if (byId("viewer").open || !view.slide) return;
    if (history.state?.opened) history.back();
    else go({ slide: "" }, "replaceState");
  };
  onkeydown = (event) => {
    const keys = { ArrowLeft: "previous", ArrowRight: "next", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit", o: "overlay" };
    if (view.slide && keys[event.key] && !(event.altKey || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      byId(keys[event.key]).click();
    }
  };
  history.scrollRestoration = "manual";
  onpopstate = render;
  stage.start();
  leftOut.sync();
  render();
}

start();
