"""`sectio export`, and the export options that it shares with `sectio segment`."""

from typing import Annotated

import typer

_PANEL = "Exports"
PatchPx = Annotated[int, typer.Option(help="A patch's side in pixels, for trident and clam.", rich_help_panel=_PANEL)]
PatchUmPerPx = Annotated[float, typer.Option(help="The patches' scale: 0.5 is 20x, 1 is 10x.", rich_help_panel=_PANEL)]
MinTissue = Annotated[float, typer.Option(help="The least fraction of a patch that is tissue.", rich_help_panel=_PANEL)]
MaskUmPerPx = Annotated[float, typer.Option(help="The masks' scale.", rich_help_panel=_PANEL)]
SectionUmPerPx = Annotated[
    float | None,
    typer.Option(help="The section images' scale.", show_default="full resolution", rich_help_panel=_PANEL),
]
