"""The checkpoints that Schoenpflug et al. published for the SemiCOL challenge."""

from pathlib import Path

from sectio.errors import ModelError
from sectio.models.card import DataCredit, ModelCard
from sectio.models.folder import find_model
from sectio.published.tumor_network import ARCHITECTURE, UM_PER_PX
from sectio.published.weights import PublishedWeights
from sectio.result.classes import SEMICOL_CLASSES
from sectio.tumor.suitability import MIN_HE_FRACTION

_CREDIT = DataCredit(source="The SemiCOL challenge, 2023", labelled_by="Its organizers", terms="The challenge's")
_RENAMES = {
    r"^model\.": "",
    r"^inc\.double_conv\.": "encoder.0.",
    r"^down(\d)\.maxpool_conv\.1\.double_conv\.": r"encoder.\1.",
    **{rf"^up{level + 1}\.up\.": f"enlarge.{level}." for level in range(4)},
    **{rf"^up{level + 1}\.conv_block\.double_conv\.": f"decoder.{level}." for level in range(4)},
    r"^out_sgm\.conv\.": "classifier.",
    r"^fc\.": "detector.0.",
    r"^bnfc\.": "detector.1.",
    r"^out_tum_det\.": "detector.3.",
}


def paper_thresholds() -> dict[str, float]:
    """The bundled model's check for H&E, and none of its others: in the paper, the likeliest class wins."""
    bundled = find_model("colorectal", "tumor").card.thresholds
    return {name: value for name, value in bundled.items() if name == MIN_HE_FRACTION}


def find_checkpoint(name_or_path: str) -> PublishedWeights | None:
    """For a file that ends in .ckpt. Otherwise None."""
    path = Path(name_or_path)
    if path.suffix.lower() != ".ckpt" or path.is_dir():
        return None
    if not path.is_file():
        raise ModelError(
            f"There is no file {path}. Get arm1.ckpt or arm2.ckpt from "
            "https://github.com/lely475/CTPLab_SemiCOL2023/tree/main/ckpts, and give its path as --tumor-model."
        )
    card = ModelCard(
        name=f"semicol:{path.stem}",
        task="tumor",
        description="A published checkpoint of Schoenpflug, Lafarge, Frei and Koelzer (2023).",
        architecture=ARCHITECTURE,
        um_per_px=UM_PER_PX,
        classes=SEMICOL_CLASSES,
        thresholds=paper_thresholds(),
        training_data=(_CREDIT,),
    )
    return PublishedWeights(path, card, "state_dict", _RENAMES)
