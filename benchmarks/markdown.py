"""The figures as Markdown."""

from collections.abc import Iterable, Mapping

from benchmarks import Figures

TISSUE_ROWS = {
    "Overview, megapixels": "overview megapixels",
    "Read, s": "tissue read",
    "Network, with its masks tidied, s": "tissue network",
    "Separation, s": "tissue separation",
    "Polygons, s": "tissue polygons",
    "Pieces and cores, s": "tissue arrangement",
    "**File to polygons, s**": "tissue total",
    "Floor: decoding alone, s": "tissue floor",
    "The paper's bare network, s": "tissue paper",
    "**Times as fast as that**": "tissue gain",
    "GrandQC's bare tissue network, s": "grandqc paper",
    "**Times as fast as GrandQC's**": "grandqc gain",
    "Finding blur without tumor scoring, s more": "blur",
    "Peak memory, GB": "tissue GB",
    "Transfer of the overview, s": "tissue transfer",
    "Through the server, from Python, s": "tissue served",
    "The command line, which also writes the files, s": "tissue command",
    "Through the server, from QuPath, s": "tissue qupath",
    "Floor: QuPath's own decoding alone, s": "tissue qupath floor",
    "Of which objects in QuPath, s": "tissue objects",
    "**QuPath over file to polygons**": "tissue overhead",
    "**QuPath over the command line**": "tissue command overhead",
}
TUMOR_ROWS = {
    "Tissue, mm²": "mm²",
    "Checking the stain, s": "tumor stain",
    "Reading, and the tumor network, s": "tumor classes",
    "Measuring, and class polygons, s": "tumor regions",
    "**File to polygons, tissue included, s**": "tumor total",
    "Floor: decoding alone, s": "tumor floor",
    "The paper's bare network, s": "tumor paper",
    "**Times as fast as that**": "tumor gain",
    "Peak memory, GB": "tumor GB",
    "The command line, which also writes the files, s": "tumor command",
    "Through the server, from QuPath, s": "tumor qupath",
    "Floor: QuPath's own decoding alone, s": "tumor qupath floor",
    "Of which objects in QuPath, s": "tumor objects",
    "**QuPath over file to polygons**": "tumor overhead",
    "**QuPath over the command line**": "tumor command overhead",
}
SCALING_ROWS = {
    "Tissue, mm²": "mm²",
    "Tissue, pen and sections, s": "tissue total",
    "Their peak memory, GB": "tissue GB",
    "With tumor, s": "tumor total",
    "Its peak memory, GB": "tumor GB",
}
TUMOR_MEGAPIXELS_PER_MM2 = 0.25
"""At 2.0 µm/px."""
GRANDQC_PIXELS = (8 / 10) ** 2
"""At its 10 µm/px, for each of the overview's."""


def with_comparisons(figures: Figures, papers: Figures) -> Figures:
    """The paper's tumor network is charged for the tissue's own pixels, with no glass and no overlap."""
    megapixels = {"tissue": figures["overview megapixels"], "tumor": figures["mm²"] * TUMOR_MEGAPIXELS_PER_MM2}
    megapixels["grandqc"] = megapixels["tissue"] * GRANDQC_PIXELS
    compared = dict(figures)
    for job, seconds_each in papers.items():
        compared[f"{job} paper"] = seconds_each * megapixels[job]
        compared[f"{job} gain"] = (
            compared[f"{job} paper"] / figures["tumor total" if job == "tumor" else "tissue total"]
        )
        if f"{job} qupath" in figures:
            compared[f"{job} overhead"] = figures[f"{job} qupath"] / figures[f"{job} total"]
            compared[f"{job} command overhead"] = figures[f"{job} qupath"] / figures[f"{job} command"]
    return compared


def table(title: str, rows: Mapping[str, str], columns: Mapping[str, Figures]) -> str:
    """Leaves out the rows that were not measured."""
    lines = [_line([title, *columns]), "|---|" + "--:|" * len(columns)]
    for label, name in rows.items():
        if all(name in figures for figures in columns.values()):
            lines.append(_line([label, *(_number(figures[name]) for figures in columns.values())]))
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _number(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}"
