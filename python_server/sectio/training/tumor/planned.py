"""Trains a tumor model as a plan says: its first weights, its recipe and its card."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from sectio.errors import SectioError
from sectio.loading import Weights, find_weights, load_tumor_network
from sectio.models.card import ModelCard
from sectio.models.folder import find_model
from sectio.models.memory import require_memory
from sectio.models.tumor_network import TumorNetwork
from sectio.progress import Progress
from sectio.published import tumor_network
from sectio.published.semicol import paper_thresholds
from sectio.training.loop import warm_cosine
from sectio.training.plan import BUNDLED_MODELS, Plan, RecipeName, share_of
from sectio.training.teaching import Trained
from sectio.training.tumor.paper import BATCH, CROP_PX, paper_recipe
from sectio.training.tumor.recipe import ABLATIONS, BUNDLED, FINE_TUNE, Recipe
from sectio.training.tumor.samples import Sample
from sectio.training.tumor.train import train_tumor
from sectio.tumor.model import build_network

LAST_LAYER_SHARE, LAST_LAYER_RATE = 0.125, 0.03
PAPER_BYTES_PER_PIXEL = 2500
"""Of a batch, while the paper's network is trained."""


def base_card(plan: Plan) -> ModelCard:
    """Of the network that the plan trains."""
    if plan.recipe == RecipeName.FINE_TUNE:
        return find_weights(plan.start, "tumor").card
    card = find_model(BUNDLED_MODELS["tumor"], "tumor").card
    if plan.recipe == RecipeName.BUNDLED:
        return card
    paper = {"architecture": tumor_network.ARCHITECTURE, "settings": {}, "um_per_px": tumor_network.UM_PER_PX}
    return card.model_copy(update=paper | {"thresholds": paper_thresholds()})


def keeps_classes(classes: tuple[str, ...], plan: Plan) -> bool:
    """Whether the model is fine-tuned with all its old classes, which it then must not forget."""
    return plan.recipe == RecipeName.FINE_TUNE and classes == base_card(plan).classes


def train_planned(
    card: ModelCard, samples: Sequence[Sample], plan: Plan, device: torch.device, checkpoints: Path, progress: Progress
) -> Trained:
    recipe = _recipe(plan, samples)
    recipe = replace(
        recipe,
        schedule=plan.limit(recipe.schedule),
        batch=plan.batch or recipe.batch,
        crop_px=plan.crop_px or recipe.crop_px,
    )
    torch.manual_seed(recipe.seed)
    network = _first_network(card, plan)
    if network.trim:
        # A crop must be wider than the rim that the network loses.
        recipe = recipe if plan.crop_px else replace(recipe, crop_px=max(recipe.crop_px, CROP_PX))
        needed = PAPER_BYTES_PER_PIXEL * recipe.batch * network.input_side(recipe.crop_px) ** 2
        require_memory(needed, device, f"A batch of {recipe.batch} crops", "Give a smaller --batch, or use a GPU.")

    losses: list[float] = []
    earlier = copy.deepcopy(network).to(device) if keeps_classes(card.classes, plan) else None

    def run(recipe: Recipe, name: str, report: Progress) -> None:
        history = train_tumor(network, card.classes, samples, recipe, device, checkpoints / name, report, earlier)
        losses.extend(history.losses)

    if plan.recipe == RecipeName.FINE_TUNE and not set(card.classes) <= set(base_card(plan).classes):
        # At the rate that the rest can bear, new classes would take most of the time just to tell themselves apart.
        network.requires_grad_(False).get_submodule("classifier").requires_grad_(True)
        last_layer = _share(recipe, LAST_LAYER_SHARE).lasting(rate=warm_cosine(LAST_LAYER_RATE))
        run(last_layer, "last-layer.pt", lambda _, done: progress("Learning the new classes", done))
        network.requires_grad_(True)
        recipe = _share(recipe, 1 - LAST_LAYER_SHARE)
    run(recipe, "tumor.pt", progress)
    return Trained(card, network, losses)


def _share(recipe: Recipe, share: float) -> Recipe:
    return replace(recipe, schedule=share_of(recipe.schedule, share))


def _recipe(plan: Plan, samples: Sequence[Sample]) -> Recipe:
    if plan.recipe == RecipeName.PAPER:
        return paper_recipe(samples, plan.batch or BATCH)
    if plan.ablation is None:
        return FINE_TUNE if plan.recipe == RecipeName.FINE_TUNE else BUNDLED
    if plan.ablation not in ABLATIONS:
        raise SectioError(f"There is no ablation '{plan.ablation}'. Choose from: {', '.join(ABLATIONS)}.")
    return ABLATIONS[plan.ablation]


def _first_network(card: ModelCard, plan: Plan) -> TumorNetwork:
    if plan.recipe == RecipeName.FINE_TUNE:
        return _with_classes(find_weights(plan.start, "tumor"), card.classes)
    if plan.recipe == RecipeName.PAPER:
        return tumor_network.PaperTumorNetwork(len(card.classes))
    return build_network(card)


@torch.no_grad()
def _with_classes(start: Weights, classes: Sequence[str]) -> TumorNetwork:
    """A class that the model knows keeps its weights. A new one starts as the average of those that it knew."""
    network = load_tumor_network(start)
    old, known = network.classifier, start.card.classes
    assert isinstance(old, nn.Conv2d)
    network.classifier = new = nn.Conv2d(old.in_channels, len(classes), 1)
    for source, target in zip(old.parameters(), new.parameters(), strict=True):
        target.copy_(torch.stack([source[known.index(name)] if name in known else source.mean(0) for name in classes]))
    return network
