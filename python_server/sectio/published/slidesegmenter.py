"""Finds the weights that Lucassen et al. published as SlideSegmenter, on the Hugging Face hub or in a folder."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sectio.errors import ModelError
from sectio.models.card import DataCredit
from sectio.published.tissue_model import PAPER_CARD
from sectio.published.tissue_network import OUTPUTS
from sectio.published.weights import PublishedWeights

NAME = "slidesegmenter"
REPOSITORY = "rtlucassen/slidesegmenter"
VERSIONS = ("2023-08-13", "2024-01-10", "2025-10-18")
SETTINGS, WEIGHTS = "settings.json", "model_state_dict.pth"
_CREDIT = DataCredit(
    source="Skin biopsies and excisions, UMC Utrecht", labelled_by="Lucassen, Blokx and Veta", terms="Not public"
)
_RENAMES = {
    r"^layers\.block\.": "encoder.0.",
    r"^layers\.down(\d)\.": r"encoder.\1.",
    **{rf"^layers\.up_({'|'.join(OUTPUTS)}){level + 1}\.": rf"decoders.\1.levels.{level}." for level in range(5)},
    r"^layers\.final_conv_(\w+)\.": r"decoders.\1.head.",
    r"\.conv1\.": ".first.",
    r"\.conv2\.": ".second.",
}


class _Network(BaseModel):
    """Settings that no published version uses are refused, since the weights would load and give nonsense."""

    filters: int = 8
    downsample_factors: tuple[int, ...] = (2, 2, 2, 2, 2)
    residual_connection: bool = False
    activation: Literal["relu"] = "relu"
    normalization: Literal["instance"] = "instance"
    downsample_method: Literal["max_pool"] = "max_pool"
    upsample_method: Literal["interpolate"] = "interpolate"


class _Inference(BaseModel):
    tissue_threshold: float
    pen_marking_threshold: float
    pixels_per_bin: int
    sigma: float | None
    filter_size: int
    percentile: float
    padding_mode: Literal["constant"]
    padding_value: float
    distance_factor: float


class _Settings(BaseModel, protected_namespaces=()):
    model_name: Literal["ModifiedUNet", "ModifiedUNet2"]
    model: _Network
    hyperparameters: _Inference


def find_slidesegmenter(name_or_path: str) -> PublishedWeights | None:
    """For "slidesegmenter", "slidesegmenter:VERSION", or a folder with the authors' files. Otherwise None."""
    name, _, version = name_or_path.strip().lower().partition(":")
    folder = Path(name_or_path)
    folder = folder.parent if folder.name in (SETTINGS, WEIGHTS) else folder
    present = [file for file in (SETTINGS, WEIGHTS) if (folder / file).is_file()]
    if len(present) == 2:
        return _describe(folder / SETTINGS, folder / WEIGHTS, folder.resolve().name)
    if name == NAME:
        version = version or VERSIONS[-1]
        if version not in VERSIONS:
            raise ModelError(f"SlideSegmenter has no version '{version}'. Choose from: {', '.join(VERSIONS)}.")
        return _describe(_download(SETTINGS, version), _download(WEIGHTS, version), version)
    if present:
        raise ModelError(f"{folder} needs both {SETTINGS} and {WEIGHTS}, but has only {present[0]}.")
    return None


def _download(file: str, version: str) -> Path:
    """A dated version does not change, so the hub is asked only for what is not in its cache."""
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        return Path(hf_hub_download(REPOSITORY, file, subfolder=version, local_files_only=True))
    try:
        return Path(hf_hub_download(REPOSITORY, file, subfolder=version))
    # The hub's client passes on the errors of whichever transport it uses, and those share no base.
    except Exception as error:
        raise ModelError(
            f"SlideSegmenter's weights cannot be downloaded ({type(error).__name__}). Get {SETTINGS} and {WEIGHTS} "
            f"from https://huggingface.co/{REPOSITORY}/tree/main/{version}, put both in {Path.cwd() / NAME}, "
            "or in any folder that you give as --model, and run this again."
        ) from error


def _describe(settings_file: Path, weights_file: Path, version: str) -> PublishedWeights:
    try:
        settings = _Settings.model_validate_json(settings_file.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the file"
        raise ModelError(f"{settings_file} is not SlideSegmenter's settings ({field}: {first['msg']}).") from None
    network, inference = settings.model, settings.hyperparameters
    described = {
        "name": f"{NAME}:{version}" if version in VERSIONS else NAME,
        "description": "The published weights of Lucassen, Blokx and Veta (2024).",
        "training_data": (_CREDIT,),
        "settings": {
            "filters": network.filters,
            "pooling": network.downsample_factors,
            "narrow_decoders": settings.model_name == "ModifiedUNet2",
            "residual": network.residual_connection,
        },
        "thresholds": {
            "tissue": inference.tissue_threshold,
            "pen": inference.pen_marking_threshold,
            "padding": inference.padding_value,
            "distance_unit_px": inference.distance_factor,
            "bin_um": inference.pixels_per_bin * PAPER_CARD.um_per_px,
            "sigma_bins": inference.sigma or 0.0,
            "window_bins": float(inference.filter_size),
            "percentile": inference.percentile,
        },
    }
    return PublishedWeights(weights_file, PAPER_CARD.model_copy(update=described), "model_state_dict", _RENAMES)
