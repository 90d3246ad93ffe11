"""The weights that the papers' authors published. Only tensors and plain values are read, so they run no code."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Annotated, Literal
from urllib.request import urlopen

import torch
from filelock import FileLock
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from torch import nn

from sectio.errors import ModelError
from sectio.models.card import DataCredit, ModelCard, first_fault
from sectio.models.folder import check_weights, find_model, identify
from sectio.models.paper_networks import OUTPUTS, PAPER_CARD, PAPER_TUMOR, PAPER_TUMOR_UM_PER_PX
from sectio.result import ModelIdentity
from sectio.result.classes import SEMICOL_CLASSES

SLIDESEGMENTER = "slidesegmenter"
REPOSITORY = "rtlucassen/slidesegmenter"
VERSIONS = ("2023-08-13", "2024-01-10", "2025-10-18")
SETTINGS, WEIGHTS = "settings.json", "model_state_dict.pth"
_SLIDESEGMENTER_DATA = DataCredit(
    source="Skin biopsies and excisions, UMC Utrecht", labelled_by="Lucassen, Blokx and Veta", terms="Not public"
)
_SLIDESEGMENTER_LAYERS = {
    r"^layers\.block\.": "encoder.0.",
    r"^layers\.down(\d)\.": r"encoder.\1.",
    **{rf"^layers\.up_({'|'.join(OUTPUTS)}){level + 1}\.": rf"decoders.\1.levels.{level}." for level in range(5)},
    r"^layers\.final_conv_(\w+)\.": r"decoders.\1.head.",
    r"\.conv1\.": ".first.",
    r"\.conv2\.": ".second.",
}

SEMICOL = "semicol"
SEMICOL_URL = "https://raw.githubusercontent.com/lely475/CTPLab_SemiCOL2023/d8569690cf1cb651c4ae5bbebd09453f18638f7e/ckpts/arm1.ckpt"
SEMICOL_BLOB = "1cdfcdf9f995cc6b779f93b102134c7fe7a2aa53"
"""The hash by which git knows that file."""
_SEMICOL_DATA = DataCredit(source="The SemiCOL challenge, 2023", labelled_by="Its organizers", terms="The challenge's")
_SEMICOL_LAYERS = {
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


@dataclass(frozen=True)
class PublishedWeights:
    """Stands where a `ModelFolder` would."""

    path: Path
    card: ModelCard
    renames: Mapping[str, str]
    """Regular expressions that, in order, turn the authors' names of layers into ours."""

    def identity(self) -> ModelIdentity:
        return identify(self.card, self.path)

    def load_weights(self, network: nn.Module) -> None:
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
            weights = dict(saved.get("state_dict") or saved.get("model_state_dict") or saved)
            for pattern, ours in self.renames.items():
                weights = {re.sub(pattern, ours, name): tensor for name, tensor in weights.items()}
        except Exception as error:  # Damage shows as many kinds of error.
            raise ModelError(
                f"{self.path} is damaged, or holds no weights, or holds objects that could run code. Download it again."
            ) from error
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            raise ModelError(f"The weights in {self.path} do not fit the network of '{self.card.name}'.") from error
        check_weights(network, self.path)


class PinnedWeights(PublishedWeights):
    """The SemiCOL checkpoint. Its content is known beforehand, so it can be offered before it is downloaded."""

    def identity(self) -> ModelIdentity:
        digest = hashlib.sha256((self.card.model_dump_json() + SEMICOL_BLOB).encode())
        return ModelIdentity(self.card.task, self.card.name, digest.hexdigest())

    def download(self) -> None:
        """Unless the file is there and whole. Jobs that start together wait for one download."""
        try:
            if not self._is_whole():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(self.path.with_suffix(".lock")):
                    if not self._is_whole():
                        self.path.write_bytes(_fetch_semicol())
        except (OSError, HTTPException) as error:
            raise ModelError(
                f"The model '{SEMICOL}' cannot be downloaded ({error}). "
                f"Get {SEMICOL_URL}, save it as {self.path}, and run this again."
            ) from error

    def _is_whole(self) -> bool:
        return self.path.is_file() and _blob(self.path.read_bytes()) == SEMICOL_BLOB


def _fetch_semicol() -> bytes:
    with urlopen(SEMICOL_URL, timeout=30) as response:
        if _blob(content := bytes(response.read())) != SEMICOL_BLOB:
            raise OSError("what arrived has another hash than the authors' file")
    return content


def _blob(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def semicol() -> PinnedWeights:
    """Kept among torch's own downloads, which TORCH_HOME moves."""
    card = ModelCard(
        name=SEMICOL,
        task="tumor",
        description="The published checkpoint of Schoenpflug, Lafarge, Frei and Koelzer (2023).",
        architecture=PAPER_TUMOR,
        um_per_px=PAPER_TUMOR_UM_PER_PX,
        classes=SEMICOL_CLASSES,
        # The bundled model's check for H&E, and none of its others: in the paper, the likeliest class wins.
        thresholds={"min_he_fraction": find_model("colorectal", "tumor").card.thresholds["min_he_fraction"]},
        training_data=(_SEMICOL_DATA,),
    )
    return PinnedWeights(Path(torch.hub.get_dir()) / "checkpoints" / "sectio-semicol-arm1.ckpt", card, _SEMICOL_LAYERS)


def find_checkpoint(name_or_path: str) -> PublishedWeights | None:
    """For a file that ends in .ckpt. Otherwise None."""
    path = Path(name_or_path)
    if path.suffix.lower() != ".ckpt" or path.is_dir():
        return None
    if not path.is_file():
        raise ModelError(f"There is no file {path}. The model '{SEMICOL}' downloads the authors' checkpoint itself.")
    return PublishedWeights(path, semicol().card.model_copy(update={"name": f"{SEMICOL}:{path.stem}"}), _SEMICOL_LAYERS)


class _Network(BaseModel):
    """Settings that no published version uses are refused, since the weights would load and give nonsense."""

    filters: int = 8
    downsample_factors: tuple[int, ...] = (2, 2, 2, 2, 2)
    residual_connection: bool = False
    activation: Literal["relu"] = "relu"
    normalization: Literal["instance"] = "instance"
    downsample_method: Literal["max_pool"] = "max_pool"
    upsample_method: Literal["interpolate"] = "interpolate"


class _Thresholds(BaseModel):
    """A card's, from the authors' names."""

    tissue: float = Field(alias="tissue_threshold")
    pen: float = Field(alias="pen_marking_threshold")
    padding: float = Field(alias="padding_value")
    distance_unit_px: float = Field(alias="distance_factor")
    bin_um: Annotated[float, AfterValidator(lambda px: px * PAPER_CARD.um_per_px)] = Field(alias="pixels_per_bin")
    sigma_bins: Annotated[float, BeforeValidator(lambda sigma: sigma or 0)] = Field(alias="sigma")
    window_bins: float = Field(alias="filter_size")
    percentile: float
    padding_mode: Literal["constant"] = Field(exclude=True)


class _Settings(BaseModel, protected_namespaces=()):
    model_name: Literal["ModifiedUNet", "ModifiedUNet2"]
    model: _Network
    hyperparameters: _Thresholds


def find_slidesegmenter(name_or_path: str) -> PublishedWeights | None:
    """For "slidesegmenter", "slidesegmenter:VERSION", or a folder with the authors' files. Otherwise None."""
    name, _, version = name_or_path.strip().lower().partition(":")
    folder = Path(name_or_path)
    folder = folder.parent if folder.name in (SETTINGS, WEIGHTS) else folder
    present = [file for file in (SETTINGS, WEIGHTS) if (folder / file).is_file()]
    if len(present) == 2:
        return _describe(folder / SETTINGS, folder / WEIGHTS, folder.resolve().name)
    if name == SLIDESEGMENTER:
        version = version or VERSIONS[-1]
        if version not in VERSIONS:
            raise ModelError(f"SlideSegmenter has no version '{version}'. Choose from: {', '.join(VERSIONS)}.")
        return _describe(_from_hub(SETTINGS, version), _from_hub(WEIGHTS, version), version)
    if present:
        raise ModelError(f"{folder} needs both {SETTINGS} and {WEIGHTS}, but has only {present[0]}.")
    return None


def _from_hub(file: str, version: str) -> Path:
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
            f"from https://huggingface.co/{REPOSITORY}/tree/main/{version}, put both in {Path.cwd() / SLIDESEGMENTER}, "
            "or in any folder that you give as --model, and run this again."
        ) from error


def _describe(settings_file: Path, weights_file: Path, version: str) -> PublishedWeights:
    try:
        settings = _Settings.model_validate_json(settings_file.read_bytes())
        card = ModelCard(
            **PAPER_CARD.model_dump(include={"task", "architecture", "um_per_px", "classes"}),
            name=f"{SLIDESEGMENTER}:{version}" if version in VERSIONS else SLIDESEGMENTER,
            description="The published weights of Lucassen, Blokx and Veta (2024).",
            training_data=(_SLIDESEGMENTER_DATA,),
            settings={
                "filters": settings.model.filters,
                "pooling": settings.model.downsample_factors,
                "narrow_decoders": settings.model_name == "ModifiedUNet2",
                "residual": settings.model.residual_connection,
            },
            thresholds=settings.hyperparameters.model_dump(),
        )
    except ValidationError as error:
        raise ModelError(f"{settings_file} is not SlideSegmenter's settings ({first_fault(error)}).") from None
    return PublishedWeights(weights_file, card, _SLIDESEGMENTER_LAYERS)
