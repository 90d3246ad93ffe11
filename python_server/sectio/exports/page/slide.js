// One slide: its numbers, its zoomable picture, and the reader's marks on what to leave out.

const byId = (id) => document.getElementById(id);
const { kinds, measures, colors, files, closeUps, slides } = JSON.parse(byId("data").textContent);
const SLIDE_MEASURES = { count: "Sections", pieces: "Pieces", ...measures.slide, dropped: "Small sections dropped" };
const COUNTS = new Set(["count", "pieces", "dropped", "fragments"]);
const MOST_ZOOM = 16;
const natural = new Intl.Collator(undefined, { numeric: true });

// Names and reasons only ever become text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A small number must not read as none.
function digits(value, key) {
  if (value === undefined) return "";
  if (COUNTS.has(key) || value === 0) return String(value);
  return value < 0.1 ? value.toPrecision(2) : value.toFixed(key === "tumor_score" ? 3 : 2);
}

const isSerial = (slide) => slide.pieces < slide.count;
const url = (slide, file) => `./${slide.id}/${file}`;
const absent = (text) => element("div", { className: "picture" }, text);
const MISSING = "Keep this page beside the slides' folders";

function facts(slide, keys) {
  const notes = slide.concerns.map(([kind, text]) => {
    const note = element("p", { className: "concern" }, text);
    note.dataset.kind = kind;
    return note;
  });
  const pair = (key) => [element("dt", {}, SLIDE_MEASURES[key]), element("dd", {}, digits(slide[key], key))];
  const says = (key) => key in slide && (isSerial(slide) || !/^(pieces|best_)/.test(key));
  const unpooled = "cut_off" in slide ? ": only its cores have scores" : "";
  const array = slide.microarray ? [element("p", {}, slide.microarray + unpooled)] : [];
  return [...notes, ...array, element("dl", {}, ...keys.filter(says).flatMap(pair))];
}

// The browser keeps the marks. A section's mark holds only for the outlines on which it was made.
const leftOut = {
  store: `sectio ${location.pathname}`,
  keys: new Set(),
  key: (slide, section) => (section ? `${slide.id} ${slide.stamp} ${section.number}` : slide.id),
  rows() {
    return slides.flatMap((slide) => {
      if (this.keys.has(slide.id)) return [[slide.listed, ""]];
      return slide.sections.filter((each) => this.keys.has(this.key(slide, each))).map((each) => [slide.listed, each.number]);
    });
  },
  box(slide, section) {
    const key = this.key(slide, section);
    const ariaLabel = section ? `Leave out section ${section.number}` : null;
    const box = element("input", { type: "checkbox", checked: this.keys.has(key), ariaLabel });
    box.onchange = () => {
      this.sync(() => this.keys[box.checked ? "add" : "delete"](key));
      if (byId("viewer").open) showCards();
    };
    return section ? box : element("label", { onclick: (event) => event.stopPropagation() }, box, " Leave out");
  },
  sync(change) {
    try {
      // Another tab may have marked some too.
      this.keys = new Set(JSON.parse(localStorage.getItem(this.store)));
      change?.();
      localStorage.setItem(this.store, JSON.stringify([...this.keys]));
    } catch {
      change?.(); // Storage is switched off, so the marks last until the page closes.
    }
    const count = this.rows().length;
    Object.assign(byId("save"), { hidden: !count, textContent: `Save leave-out.csv (${count})` });
  },
  save() {
    const lines = this.rows().map(([name, section]) => `"${name.replaceAll('"', '""')}",${section}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeffslide,section\r\n", ...lines], { type: "text/csv" }));
    element("a", { href, download: "leave-out.csv" }).click();
  },
};

// The stage scrolls over a sheet that holds the picture. Zooming changes the sheet's size.
const stage = {
  node: byId("stage"),
  zoom: 1,
  show(slide) {
    this.slide = slide;
    byId("tools").hidden = !slide.size;
    if (!slide.size) return this.node.replaceChildren(absent("No result"));
    // overview.png has the slide at its top, in the middle. The sheet cuts off the rest.
    const outlined = element("img", { src: url(slide, files.overview), alt: `Outlines on ${slide.name}` });
    outlined.onload = () => (outlined.style.width = `${(100 * outlined.naturalWidth) / slide.size[0]}%`);
    outlined.onerror = () => outlined.isConnected && this.node.replaceChildren(absent(MISSING));
    const bare = element("img", { src: url(slide, files.bare), alt: "", className: "bare" });
    byId("overlay").disabled = false;
    bare.onerror = () => {
      if (bare.isConnected) byId("overlay").disabled = true;
      bare.remove();
    };
    const marker = (text, [x, y], kind) =>
      element("span", { className: `marker ${kind}`, style: `left: ${100 * x}%; top: ${100 * y}%` }, element("b", {}, text));
    const markers = slide.foci.map(({ number, spot }) => (number === 1 ? marker("Focus 1", spot, "first") : marker(number, spot, "")));
    if (slide.uncertain) markers.push(marker("?", slide.uncertain, "uncertain"));
    this.node.replaceChildren(element("div", { id: "sheet" }, outlined, bare, ...markers));
    this.zoomTo(1);
  },
  // `spot`, in fractions of the slide, comes to lie at the window's point `at`. By default the middle stays put.
  zoomTo(zoom, at, spot) {
    const sheet = byId("sheet");
    if (!sheet) return;
    const frame = this.node.getBoundingClientRect();
    const [x, y] = at ?? [frame.x + frame.width / 2, frame.y + frame.height / 2];
    const before = sheet.getBoundingClientRect();
    const [across, down] = spot ?? [(x - before.x) / before.width, (y - before.y) / before.height];
    this.zoom = Math.min(Math.max(zoom, 1), MOST_ZOOM);
    const [width, height] = this.slide.size;
    const scale = this.zoom * Math.min(frame.width / width, frame.height / height);
    Object.assign(sheet.style, { width: `${width * scale}px`, height: `${height * scale}px` });
    const after = sheet.getBoundingClientRect();
    this.node.scrollBy(after.x + across * after.width - x, after.y + down * after.height - y);

    const pxPerMm = after.width / this.slide.widthMm;
    const power = 10 ** Math.floor(Math.log10(160 / pxPerMm));
    const mm = power * ([5, 2].find((step) => step * power * pxPerMm <= 160) ?? 1);
    Object.assign(byId("scale"), { textContent: `${Number(mm.toPrecision(1))} mm`, style: `width: ${mm * pxPerMm}px` });
  },
  toggleOverlay() {
    byId("overlay").ariaPressed = !this.node.classList.toggle("plain");
  },
  start() {
    byId("overlay").ariaPressed = true;
    byId("overlay").onclick = () => this.toggleOverlay();
    byId("zoom-in").onclick = () => this.zoomTo(this.zoom * 1.5);
    byId("zoom-out").onclick = () => this.zoomTo(this.zoom / 1.5);
    byId("fit").onclick = () => this.zoomTo(1);
    this.node.onwheel = (event) => {
      event.preventDefault();
      this.zoomTo(this.zoom * 1.002 ** -event.deltaY, [event.x, event.y]);
    };
    this.node.onpointerdown = ({ pointerId }) => this.node.setPointerCapture(pointerId);
    this.node.onpointermove = ({ buttons, movementX, movementY }) => buttons && this.node.scrollBy(-movementX, -movementY);
    new ResizeObserver(() => byId("viewer").open && this.zoomTo(this.zoom)).observe(this.node);
  },
};

// `leading` gives the first columns' cells, by heading. A column that would say nothing is left out.
function table(names, things, leading) {
  const keys = Object.keys(names).filter((key) => things.some((thing) => (key === "tumor_score" ? key in thing : key !== "cut_off" && thing[key])));
  const columns = Object.entries(leading).filter(([, cell]) => things.some(cell));
  columns.push(...keys.map((key) => [names[key], (thing) => digits(thing[key], key)]));
  const row = (tag, cells, properties = {}) => element("tr", {}, ...cells.map((cell) => element(tag, properties, cell ?? "")));
  const rows = things.flatMap((thing) => [
    row("td", columns.map(([, cell]) => cell(thing))),
    ...(thing.notScored ? [row("td", [`Section ${thing.number} is not scored: ${thing.notScored}`], { colSpan: columns.length })] : []),
  ]);
  return element("div", { className: "table" }, element("table", {}, row("th", columns.map(([heading]) => heading)), ...rows));
}

function focusFacts(slide) {
  if (!slide.foci?.length) return [];
  const figures = slide.foci.slice(0, closeUps.files.length).map((focus, index) => {
    const src = url(slide, closeUps.files[index]);
    const image = element("img", { src, alt: `Close-up of focus ${focus.number}`, onerror: () => figure.remove() });
    const caption = `Focus ${focus.number}, score ${digits(focus.tumor_score, "tumor_score")}, ${closeUps.mm} mm across`;
    const figure = element("figure", {}, element("a", { href: src, target: "_blank" }, image), element("figcaption", {}, caption));
    return figure;
  });
  const goTo = (focus) => {
    stage.node.scrollIntoView({ block: "nearest" });
    stage.zoomTo(Math.max(stage.zoom, 3), null, focus.spot);
  };
  const button = (focus) => element("button", { ariaLabel: `Go to focus ${focus.number}`, onclick: () => goTo(focus) }, focus.number);
  const more = slide.focusCount > slide.foci.length ? `: the first ${slide.foci.length} of ${slide.focusCount} in foci.csv` : "";
  return [
    element("div", { className: "close-ups" }, ...figures),
    element("h3", {}, `Foci${more}`),
    table(measures.focus, slide.foci, { Focus: button, [slide.microarray ? "Core" : "Section"]: (focus) => focus.section }),
  ];
}

function showSlide(slide) {
  byId("viewer-name").textContent = slide.name + (slide.case ? ` (case ${slide.case})` : "");
  const drawn = Object.entries(slide.areas ?? {}).filter(([, area]) => area > 0);
  const entries = drawn.map(([name, area]) => {
    const swatch = element("i", { className: name.endsWith("*") ? "mark" : "", style: `background: rgb(${colors[name]})` });
    return element("li", {}, swatch, `${name.replace(/\*$/, "")} ${digits(area)} mm²`);
  });
  byId("legend").replaceChildren(...entries);
  // Cores go row by row, with AA after Z, and the cuts through a piece stay together.
  const place = ({ core }) => (core ? core.replace(/^\D+/, (row) => `${row.length} ${row}`) : "none");
  const order = (a, b) => natural.compare(place(a), place(b)) || a.piece - b.piece;
  const sections = table(measures.section, [...slide.sections].sort(order), {
    "Leave out": (section) => leftOut.box(slide, section),
    "No.": (section) => section.number,
    Name: (section) => section.name,
    Core: (section) => section.core,
    Piece: (section) => isSerial(slide) && `${section.best ? "★ " : ""}${section.piece}`,
  });
  byId("viewer-facts").replaceChildren(
    ...facts(slide, Object.keys(SLIDE_MEASURES)),
    ...(slide.size ? [leftOut.box(slide)] : []),
    ...focusFacts(slide),
    ...(slide.count ? [element("h3", {}, isSerial(slide) ? "Sections, with ★ for each piece's best cut" : "Sections"), sections] : []),
    ...(slide.notices ?? []).map((notice) => element("p", { className: "note" }, notice)),
  );
  if (!byId("viewer").open) byId("viewer").showModal();
  byId("viewer-facts").scrollTop = 0;
  stage.show(slide);
}
